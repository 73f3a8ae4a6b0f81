#include "netns/kernel/socket.h"

#include <net/if.h>

#include <cstring>

#include "sys/text.h"

namespace ranchshim::netns {

SockAddr::SockAddr(Address address, Port port) {
  const sockaddr_in v4{AF_INET, htons(port), {htonl(address.bits)}, {}};
  std::memcpy(&storage_, &v4, sizeof v4);
}

SockAddr::SockAddr(const IpAddress& address, Port port) {
  const auto& bytes = address.bytes;
  if (!address.is_v6) {
    *this = SockAddr(Address::of(bytes[0], bytes[1], bytes[2], bytes[3]), port);
    return;
  }
  sockaddr_in6 v6{AF_INET6, htons(port), 0, {}, 0};
  std::memcpy(&v6.sin6_addr, bytes.data(), bytes.size());
  if (!address.zone.empty()) {
    const auto index = sys::parse_number<std::uint32_t>(address.zone);
    v6.sin6_scope_id = index ? *index : if_nametoindex(address.zone.c_str());
  }
  std::memcpy(&storage_, &v6, sizeof v6);
}

}  // namespace ranchshim::netns
