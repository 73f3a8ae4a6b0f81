#include "netns/address.h"

#include <arpa/inet.h>

#include <optional>

#include "sys/error.h"
#include "sys/printable.h"
#include "sys/text.h"

namespace ranchshim::netns {
namespace {

sys::Error not_a(std::string_view kind, std::string_view text, std::string hint) {
  return sys::Error(fmt::format("\"{}\" is not {}", sys::printable(text), kind), std::move(hint));
}

bool read_address(int family, std::string_view text, void* result) {
  return text.find('\0') == std::string_view::npos &&
         inet_pton(family, std::string(text).c_str(), result) == 1;
}

std::optional<Address> read_v4(std::string_view text) {
  in_addr raw{};
  if (!read_address(AF_INET, sys::trim(text), &raw)) {
    return std::nullopt;
  }
  return Address{ntohl(raw.s_addr)};
}

}  // namespace

Address parse_address(std::string_view text) {
  const auto address = read_v4(text);
  if (!address) {
    throw not_a("an IPv4 address", text, "write four numbers from 0 to 255, as in \"198.18.7.3\"");
  }
  return *address;
}

Subnet parse_subnet(std::string_view text) {
  const std::size_t slash = text.find('/');
  const auto base = read_v4(text.substr(0, slash));
  const auto prefix =
      sys::parse_number<unsigned>(slash == std::string_view::npos ? "32" : sys::trim(text.substr(slash + 1)));
  if (!base || !prefix || *prefix > 32) {
    throw not_a("an IPv4 subnet", text, "write an address and a prefix length, as in \"192.0.2.0/24\"");
  }
  Subnet subnet{*base, *prefix};
  subnet.base.bits &= subnet.mask();
  if (subnet.base != *base) {
    throw not_a("the start of a subnet", text,
                fmt::format(R"(write "{}" for the subnet, or "{}/32" for the one address)", to_string(subnet),
                            to_string(*base)));
  }
  return subnet;
}

IpAddress parse_ip_address(std::string_view text) {
  const std::string_view trimmed = sys::trim(text);
  IpAddress address;
  if (read_address(AF_INET, trimmed, address.bytes.data())) {
    return address;
  }
  const std::size_t percent = trimmed.find('%');
  if (!read_address(AF_INET6, trimmed.substr(0, percent), address.bytes.data()) || trimmed.ends_with('%')) {
    throw not_a("an IP address", text, R"(write it as in "192.0.2.53" or "2001:db8::53", with no port)");
  }
  address.is_v6 = true;
  if (percent != std::string_view::npos) {
    address.zone = trimmed.substr(percent + 1);
  }
  return address;
}

PortRange parse_port_range(std::string_view text) {
  const std::size_t dash = text.find('-');
  const auto first = sys::parse_number<Port>(sys::trim(text.substr(0, dash)));
  const auto last =
      sys::parse_number<Port>(dash == std::string_view::npos ? "" : sys::trim(text.substr(dash + 1)));
  if (!first || !last || *first == 0 || *last == 0) {
    throw not_a("a port range", text, "write two ports from 1 to 65535, as in \"20000-20099\"");
  }
  if (*first > *last) {
    throw not_a("a port range", text, fmt::format("put the lower port first: \"{}-{}\"", *last, *first));
  }
  return {*first, *last};
}

Protocol parse_protocol(std::string_view text) {
  const std::string word = sys::lower_case(sys::trim(text));
  if (word != "tcp" && word != "udp") {
    throw not_a("a protocol", text, R"(write "tcp" or "udp")");
  }
  return word == "tcp" ? Protocol::tcp : Protocol::udp;
}

std::string to_string(Address address) {
  const std::uint32_t bits = address.bits;
  return fmt::format("{}.{}.{}.{}", bits >> 24U, bits >> 16U & 255U, bits >> 8U & 255U, bits & 255U);
}

std::string to_string(Subnet subnet) {
  return fmt::format("{}/{}", to_string(subnet.base), subnet.prefix);
}

std::string to_string(const IpAddress& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(address.is_v6 ? AF_INET6 : AF_INET, address.bytes.data(), text.data(), text.size());
  return address.zone.empty() ? text.data() : fmt::format("{}%{}", text.data(), address.zone);
}

std::string to_string(PortRange range) {
  return fmt::format("{}-{}", range.first, range.last);
}

std::string to_string(Protocol protocol) {
  return protocol == Protocol::tcp ? "tcp" : "udp";
}

}  // namespace ranchshim::netns
