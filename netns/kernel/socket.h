// Socket addresses of either IP family, and socket options.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include "netns/address.h"

namespace ranchshim::netns {

class SockAddr {
 public:
  SockAddr(Address address, Port port);
  SockAddr(const IpAddress& address, Port port);

  [[nodiscard]] int family() const { return storage_.ss_family; }
  [[nodiscard]] const sockaddr* data() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  [[nodiscard]] socklen_t size() const {
    return family() == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  }

 private:
  sockaddr_storage storage_{};
};

// For options that cannot fail on the kind of socket at hand, or that only tune it.
template <typename Value>
void set_option(int socket, int level, int name, const Value& value) noexcept {
  setsockopt(socket, level, name, &value, sizeof value);
}

}  // namespace ranchshim::netns
