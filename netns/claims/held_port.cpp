#include "netns/claims/held_port.h"

#include "netns/kernel/socket.h"
#include "sys/error.h"

namespace ranchshim::netns {
namespace {

sys::Error cannot_claim(const PortMapping& mapping, int code) {
  const std::string action = fmt::format("claim {} port {}{}", to_string(mapping.protocol), mapping.host_port,
                                         mapping.host_ip ? " on " + to_string(*mapping.host_ip) : "");
  switch (code) {
    case EADDRNOTAVAIL:
      return sys::Error::system(code, action, "set host_ip to an address that this node has");
    case EMFILE:
      return sys::Error::system(code, action, "raise the limit on open files, or narrow network.port_range")
          .about("network.port_range");
    case EACCES:
      return sys::Error::system(code, action, "run ranchshim as root");
    default:
      return sys::Error::system(code, action);
  }
}

// Nothing where the port is taken.
std::optional<sys::Fd> bind_socket(const PortMapping& mapping) {
  const bool is_tcp = mapping.protocol == Protocol::tcp;
  const int type = (is_tcp ? SOCK_STREAM : SOCK_DGRAM) | SOCK_NONBLOCK | SOCK_CLOEXEC;
  SockAddr local(IpAddress{.is_v6 = true, .bytes{}, .zone{}}, mapping.host_port);
  sys::Fd result(mapping.host_ip ? -1 : socket(AF_INET6, type, 0));
  if (result) {
    set_option(result.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  } else if (mapping.host_ip || errno == EAFNOSUPPORT) {
    local = SockAddr(mapping.host_ip.value_or(Address{}), mapping.host_port);
    result = sys::Fd(socket(AF_INET, type, 0));
  }
  if (!result) {
    throw cannot_claim(mapping, errno);
  }
  // For TCP this only looks past connections in TIME_WAIT. For UDP it would share the port.
  if (is_tcp) {
    set_option(result.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  }
  if (bind(result.get(), local.data(), local.size()) == 0) {
    return result;
  }
  if (errno != EADDRINUSE) {
    throw cannot_claim(mapping, errno);
  }
  return std::nullopt;
}

}  // namespace

std::optional<HeldPort> HeldPort::try_bind(const PortMapping& mapping) {
  // With SO_REUSEADDR two can bind at once, and listening decides. Both may lose, so a loser looks again.
  constexpr int attempts = 3;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    auto bound = bind_socket(mapping);
    if (!bound) {
      break;
    }
    if (mapping.protocol == Protocol::udp || listen(bound->get(), 0) == 0) {
      HeldPort port(mapping, std::move(*bound));
      port.shut();
      return port;
    }
    if (errno != EADDRINUSE) {
      throw cannot_claim(mapping, errno);
    }
  }
  return std::nullopt;
}

void HeldPort::open() const {
  if (mapping_.protocol == Protocol::udp) {
    // More than a receive buffer holds, yet an end under a flood.
    constexpr int most_stale = 4096;
    for (int count = 0; count < most_stale && recv(fd(), nullptr, 0, 0) >= 0; ++count) {
    }
    return;
  }
  set_option(fd(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (listen(fd(), SOMAXCONN) < 0) {
    throw cannot_claim(mapping_, errno);
  }
}

void HeldPort::shut() const noexcept {
  if (mapping_.protocol == Protocol::tcp) {
    // A socket that stops listening keeps its port, and shares it with nobody once this option is off.
    set_option(fd(), SOL_SOCKET, SO_REUSEADDR, 0);
    shutdown(fd(), SHUT_RD);
  }
}

}  // namespace ranchshim::netns
