// Addresses, subnets and ports as values, and the way people write them.
#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace ranchshim::netns {

// IPv4.
struct Address {
  std::uint32_t bits = 0;  // in host byte order

  static constexpr Address of(std::uint32_t a, std::uint32_t b, std::uint32_t c, std::uint32_t d) {
    return {a << 24U | b << 16U | c << 8U | d};
  }
  [[nodiscard]] constexpr bool is_loopback() const { return bits >> 24U == 127; }
  auto operator<=>(const Address&) const = default;
};

struct Subnet {
  Address base;  // its host bits are zero
  unsigned prefix = 32;

  [[nodiscard]] constexpr std::uint32_t mask() const { return prefix == 0 ? 0 : ~0U << (32 - prefix); }
  [[nodiscard]] constexpr std::uint64_t size() const { return std::uint64_t{1} << (32 - prefix); }
  [[nodiscard]] constexpr bool contains(Address address) const {
    return (address.bits & mask()) == base.bits;
  }
  [[nodiscard]] constexpr bool overlaps(Subnet other) const {
    return contains(other.base) || other.contains(base);
  }
  bool operator==(const Subnet&) const = default;
};

// IPv4 or IPv6, for resolvers.
struct IpAddress {
  bool is_v6 = false;
  std::array<std::uint8_t, 16> bytes{};  // in network byte order; IPv4 takes the first four
  std::string zone;                      // the link of a link-local address: "eth0" in fe80::1%eth0

  bool operator==(const IpAddress&) const = default;
};

using Port = std::uint16_t;

// Both ends belong to it.
struct PortRange {
  Port first = 0;
  Port last = 0;

  [[nodiscard]] constexpr std::size_t size() const { return std::size_t{last} - first + 1; }
  [[nodiscard]] constexpr bool contains(Port port) const { return first <= port && port <= last; }
  [[nodiscard]] constexpr bool overlaps(PortRange other) const {
    return first <= other.last && other.first <= last;
  }
  bool operator==(const PortRange&) const = default;
};

enum class Protocol { tcp, udp };

// Each throws an Error that says how to write the value.
Address parse_address(std::string_view text);       // 198.18.7.3
Subnet parse_subnet(std::string_view text);         // 198.18.0.0/16; a bare address is a /32
IpAddress parse_ip_address(std::string_view text);  // 192.0.2.53, 2001:db8::53, fe80::1%eth0
PortRange parse_port_range(std::string_view text);  // 20000-20099, 20000 - 20099
Protocol parse_protocol(std::string_view text);     // tcp, UDP

// Exact: parsing the text gives the same value.
std::string to_string(Address address);
std::string to_string(Subnet subnet);
std::string to_string(const IpAddress& address);
std::string to_string(PortRange range);
std::string to_string(Protocol protocol);

}  // namespace ranchshim::netns
