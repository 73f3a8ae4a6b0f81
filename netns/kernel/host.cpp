#include "netns/kernel/host.h"

#include "netns/kernel/socket.h"
#include "sys/error.h"
#include "sys/files.h"
#include "sys/text.h"

namespace ranchshim::netns {
namespace {

std::string forwarding_setting(const std::string& link) {
  return link.empty() ? "net/ipv4/ip_forward" : fmt::format("net/ipv4/conf/{}/forwarding", link);
}

}  // namespace

bool on_host_network() {
  // Only the initial namespace has this machine-wide setting. Kernels have come to show others of its
  // kind everywhere, but read-only.
  const auto setting = sys::stat_path("/proc/sys/net/core/netdev_max_backlog");
  return setting && (setting->st_mode & S_IWUSR) != 0;
}

std::optional<Address> uplink_address() {
  // Connecting a UDP socket only looks the route up. No network has this documentation address.
  const SockAddr far_away(Address::of(203, 0, 113, 1), 9);
  const sys::Fd probe(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_in local{};
  socklen_t size = sizeof local;
  if (!probe || ::connect(probe.get(), far_away.data(), far_away.size()) < 0 ||
      ::getsockname(probe.get(), reinterpret_cast<sockaddr*>(&local), &size) < 0) {
    return std::nullopt;
  }
  return Address{ntohl(local.sin_addr.s_addr)};
}

bool is_forwarding(const std::string& link) {
  return sys::trim(sys::read_file("/proc/sys/" + forwarding_setting(link))) != "0";
}

void turn_forwarding_on(const std::string& link) {
  sys::write_file("/proc/sys/" + forwarding_setting(link), "1");
}

bool require_forwarding(const std::string& link) {
  if (is_forwarding(link)) {
    return false;
  }
  if (on_host_network()) {
    // sysctl takes slashes too, and a link's name may have a dot.
    throw sys::Error(fmt::format("cannot route a tenant's traffic: IPv4 forwarding is off on {}",
                                 link.empty() ? "the host network" : "the host's link " + link),
                     fmt::format("run `sysctl -w {}=1`, and put that setting in /etc/sysctl.d to keep it",
                                 link.empty() ? "net.ipv4.ip_forward" : forwarding_setting(link)));
  }
  try {
    turn_forwarding_on(link);
  } catch (const sys::Error& error) {
    throw error.with_hint("run the container privileged, or start it with the sysctl net.ipv4.ip_forward=1");
  }
  return true;
}

}  // namespace ranchshim::netns
