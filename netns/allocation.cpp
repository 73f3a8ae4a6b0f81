#include "netns/allocation.h"

#include <algorithm>
#include <array>

#include "sys/error.h"

namespace ranchshim::netns {
namespace {

struct SpecialSubnet {
  Subnet subnet;
  std::string_view purpose;
};

constexpr std::array special_subnets{
    SpecialSubnet{{Address::of(0, 0, 0, 0), 8}, "unspecified"},
    SpecialSubnet{{Address::of(127, 0, 0, 0), 8}, "loopback"},
    SpecialSubnet{{Address::of(169, 254, 0, 0), 16}, "link-local"},
    SpecialSubnet{{Address::of(224, 0, 0, 0), 3}, "multicast and reserved"},
};

void refuse_special(Subnet subnet, const std::string& text, std::string_view key) {
  for (const auto& special : special_subnets) {
    if (special.subnet.overlaps(subnet)) {
      throw sys::Error(fmt::format("cannot use {} for a tenant: {} is for {} addresses", text,
                                   to_string(special.subnet), special.purpose),
                       fmt::format("take {} from a private range, such as {}", key, to_string(default_pool)));
    }
  }
}

bool is_reserved(Address address) {
  return address == gateway_address || address == resolver_address;
}

Port first_free_port(const std::vector<Publication>& publications, PortRange range, const std::string& name) {
  const std::size_t count = std::min(publishing_ports, range.size());
  for (std::size_t offset = 0; offset < count; ++offset) {
    const auto port = static_cast<Port>(range.first + offset);
    if (std::none_of(publications.begin(), publications.end(),
                     [&](const Publication& other) { return other.host_port == port; })) {
      return port;
    }
  }
  throw sys::Error(fmt::format("cannot publish {}: all {} publishing ports of the range {} are taken", name,
                               count, to_string(range)),
                   fmt::format("give network.publish.{} a host_port outside the range", name));
}

}  // namespace

bool collide(const Publication& a, const Publication& b) {
  return a.protocol == b.protocol && a.host_port == b.host_port &&
         (!a.host_ip || !b.host_ip || a.host_ip == b.host_ip);
}

std::optional<PortRange> forwarded_part(PortRange range) {
  if (range.size() <= publishing_ports) {
    return std::nullopt;
  }
  return PortRange{static_cast<Port>(range.first + publishing_ports), range.last};
}

std::vector<Publication> assign_host_ports(std::vector<Publication> publications,
                                           std::optional<PortRange> range) {
  const auto forwarded = range ? forwarded_part(*range) : std::nullopt;
  for (auto next = publications.begin(); next != publications.end(); ++next) {
    if (next->host_ip == Address{}) {
      next->host_ip.reset();
    }
    if (!next->host_port) {
      next->host_port = range ? first_free_port(publications, *range, next->name) : next->port;
    }
    const auto refusal = [&](const std::string& reason) {
      return sys::Error(fmt::format("cannot publish {} on port {}: {}", next->name, *next->host_port, reason),
                        fmt::format("give network.publish.{} another host_port", next->name));
    };
    if (forwarded && forwarded->contains(*next->host_port)) {
      throw refusal(fmt::format("ports {} are forwarded one to one", to_string(*forwarded)));
    }
    const auto rival = std::find_if(publications.begin(), next,
                                    [&](const Publication& other) { return collide(*next, other); });
    if (rival != next) {
      throw refusal(fmt::format("{} is published there", rival->name));
    }
  }
  return publications;
}

void validate_address(Address address) {
  refuse_special({address}, to_string(address), "network.address");
  if (is_reserved(address)) {
    throw sys::Error(fmt::format("cannot use {} for a tenant: it is every tenant's {}", to_string(address),
                                 address == gateway_address ? "gateway" : "resolver"),
                     "choose another network.address");
  }
}

void validate_pool(Subnet pool) {
  refuse_special(pool, to_string(pool), "network.pool");
}

void validate_range(PortRange range) {
  if (range.size() > max_range_size) {
    throw sys::Error(fmt::format("the range {} has {} ports, and the most is {}", to_string(range),
                                 range.size(), max_range_size),
                     "narrow network.port_range");
  }
}

std::optional<Address> pick_address(Subnet pool, const std::vector<Subnet>& avoided, std::uint32_t seed,
                                    const std::function<bool(Address)>& take) {
  // A /32 route could carry a subnet's first and last address, but people and programs distrust them.
  const std::uint32_t margin = pool.size() > 2 ? 1 : 0;
  for (std::uint64_t step = 0; step < pool.size(); ++step) {
    const std::uint64_t offset = (seed + step) % pool.size();
    const Address address{pool.base.bits + static_cast<std::uint32_t>(offset)};
    const auto cover =
        std::find_if(avoided.begin(), avoided.end(), [&](Subnet subnet) { return subnet.contains(address); });
    if (cover != avoided.end()) {
      step += ~cover->mask() & ~address.bits;  // to its last address
    } else if (offset >= margin && offset < pool.size() - margin && !is_reserved(address) && take(address)) {
      return address;
    }
  }
  return std::nullopt;
}

std::optional<PortRange> pick_range(const std::vector<PortRange>& avoided, std::uint32_t seed,
                                    const std::function<bool(PortRange)>& take) {
  // Blocks are aligned, so that no gap too small to use is left between two.
  constexpr std::size_t blocks = auto_range_space.size() / auto_range_size;
  for (std::size_t step = 0; step < blocks; ++step) {
    const std::size_t first = auto_range_space.first + (seed + step) % blocks * auto_range_size;
    const PortRange range{static_cast<Port>(first), static_cast<Port>(first + auto_range_size - 1)};
    if (std::none_of(avoided.begin(), avoided.end(),
                     [&](PortRange other) { return other.overlaps(range); }) &&
        take(range)) {
      return range;
    }
  }
  return std::nullopt;
}

}  // namespace ranchshim::netns
