// Who sent a datagram, and to which of our addresses: a reply has to come from that one.
#pragma once

#include <netinet/in.h>

#include <array>
#include <compare>
#include <cstddef>
#include <optional>
#include <span>

namespace ranchshim::netns {

// Every datagram here lies in one buffer, and lasts until the next is received.
using Payload = std::span<const std::byte>;

struct Datagram;

class Sender {
 public:
  // Asks the kernel to say where each datagram for this socket was sent.
  static void prepare(int listener);
  // Nothing where none is waiting.
  static std::optional<Datagram> receive(int listener);

  // As with any UDP, it may be lost.
  void reply(Payload payload) const;
  auto operator<=>(const Sender&) const = default;

 private:
  int listener_ = -1;
  socklen_t address_size_ = 0;
  std::size_t control_size_ = 0;
  alignas(sockaddr_in6) std::array<std::byte, sizeof(sockaddr_in6)> address_{};
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(in6_pktinfo))> control_{};
};

struct Datagram {
  Sender sender;
  Payload payload;
};

// From a connected socket. Nothing where that fails, and errno says why.
std::optional<Payload> receive_payload(int socket);

}  // namespace ranchshim::netns
