// For LD_PRELOAD: a listing of conntrack's table takes for as long as /tmp/conntrack-held exists. One that
// waits makes /tmp/conntrack-waiting.
#include <fcntl.h>
#include <libmnl/libmnl.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>
#include <unistd.h>

extern "C" ssize_t mnl_socket_sendto(const mnl_socket* nl, const void* req, size_t size) {
  if (static_cast<const nlmsghdr*>(req)->nlmsg_type == (NFNL_SUBSYS_CTNETLINK << 8U | IPCTNL_MSG_CT_GET)) {
    while (access("/tmp/conntrack-held", F_OK) == 0) {
      close(open("/tmp/conntrack-waiting", O_CREAT | O_WRONLY | O_CLOEXEC, 0600));
      usleep(10'000);
    }
  }
  return send(mnl_socket_get_fd(nl), req, size, 0);
}
