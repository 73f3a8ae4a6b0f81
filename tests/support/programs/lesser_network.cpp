// For LD_PRELOAD: makes the kernel look like one without IPv6 and without owned nftables tables
// (before 5.12).
#include <arpa/inet.h>
#include <libmnl/libmnl.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <vector>

namespace {

// The kernel then refuses it for real, as an old one refuses NFT_TABLE_F_OWNER.
int make_flags_unknown(const nlattr* attribute, void* /*unused*/) {
  if (mnl_attr_get_type(attribute) == NFTA_TABLE_FLAGS && mnl_attr_get_u32(attribute) != 0) {
    *static_cast<std::uint32_t*>(mnl_attr_get_payload(attribute)) = htonl(1U << 30U);
  }
  return MNL_CB_OK;
}

}  // namespace

extern "C" ssize_t mnl_socket_sendto(const mnl_socket* nl, const void* req, size_t size) {
  std::vector<char> copy(static_cast<const char*>(req), static_cast<const char*>(req) + size);
  auto left = static_cast<int>(size);
  for (auto* message = reinterpret_cast<nlmsghdr*>(copy.data()); mnl_nlmsg_ok(message, left);
       message = mnl_nlmsg_next(message, &left)) {
    if (message->nlmsg_type == (NFNL_SUBSYS_NFTABLES << 8U | NFT_MSG_NEWTABLE)) {
      mnl_attr_parse(message, sizeof(nfgenmsg), make_flags_unknown, nullptr);
    }
  }
  return send(mnl_socket_get_fd(nl), copy.data(), size, 0);
}

extern "C" int socket(int domain, int type, int protocol) noexcept {
  if (domain == AF_INET6) {
    errno = EAFNOSUPPORT;
    return -1;
  }
  return static_cast<int>(syscall(SYS_socket, domain, type, protocol));
}
