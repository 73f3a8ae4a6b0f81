// The netlink socket and the messages that nftables and conntrack share, through libmnl.
#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

struct mnl_socket;
struct nlmsghdr;

namespace ranchshim::netns {

// A message being built.
class Message {
 public:
  Message(unsigned type, unsigned flags, std::uint16_t resource = 0, std::uint8_t family = AF_INET);

  Message& put(int attribute, std::span<const std::byte> data);
  Message& put(int attribute, const std::string& text);
  // In network byte order, as netfilter has all its numbers.
  Message& put(int attribute, std::uint32_t number);
  // What `fill` puts goes inside the attribute.
  Message& nest(int attribute, const std::function<void()>& fill);

  [[nodiscard]] std::span<const std::byte> bytes() const;
  [[nodiscard]] std::span<const std::byte> attributes() const;

 private:
  nlmsghdr* make_room(std::size_t size);

  std::vector<std::byte> buffer_;
};

// Closing one can wait for an RCU grace period, and removes the tables that it owns.
class NetfilterSocket {
 public:
  NetfilterSocket();

  [[nodiscard]] int fd() const;
  // Sends messages that ask for no acknowledgement. Returns the first errno that they earn, or 0.
  [[nodiscard]] int request(std::span<const std::byte> messages) const;
  // Calls `visit` with the attributes of each answer. Returns an errno, or 0.
  [[nodiscard]] int dump(const Message& query,
                         const std::function<void(std::span<const std::byte>)>& visit) const;

 private:
  [[nodiscard]] int send(std::span<const std::byte> messages) const;

  std::unique_ptr<mnl_socket, int (*)(mnl_socket*)> socket_;
};

// The payload of an attribute among `attributes`. Empty where there is none.
std::span<const std::byte> find_attribute(std::span<const std::byte> attributes, int attribute);

template <typename Value>
std::span<const std::byte> bytes_of(const Value& value) {
  return std::as_bytes(std::span(&value, 1));
}

}  // namespace ranchshim::netns
