// Which address and ports a tenant may have. Nothing here asks the kernel.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "netns/address.h"

namespace ranchshim::netns {

inline constexpr Subnet default_pool{Address::of(198, 18, 0, 0), 16};
// The same in every tenant, and never seen outside one. They are not link-local: k3s rejects a default
// route on 169.254.0.0/16.
inline constexpr Address resolver_address = Address::of(198, 19, 255, 253);
inline constexpr Address gateway_address = Address::of(198, 19, 255, 254);

// So many ports at the start of a range are for publishing.
inline constexpr std::size_t publishing_ports = 10;
inline constexpr std::size_t auto_range_size = 30;
inline constexpr PortRange auto_range_space{20000, 29999};
// Each port costs two sockets. Kubernetes' own NodePort range has 2,768.
inline constexpr std::size_t max_range_size = 4096;

struct Publication {
  std::string name;
  Protocol protocol = Protocol::tcp;
  Port port = 0;
  std::optional<Port> host_port{};
  std::optional<Address> host_ip{};  // none, or 0.0.0.0: every address of the node

  bool operator==(const Publication&) const = default;
};

// Whether both would bind the same port of the node.
bool collide(const Publication& a, const Publication& b);

// The part of a range that is forwarded one to one, if it has any.
std::optional<PortRange> forwarded_part(PortRange range);

// Fills in each missing host_port: the first free one of the range's publishing ports, or with no range
// the port's own number. Throws where they run out, or where two want the same.
std::vector<Publication> assign_host_ports(std::vector<Publication> publications,
                                           std::optional<PortRange> range);

// Each throws unless a tenant can have such a thing.
void validate_address(Address address);
void validate_pool(Subnet pool);
void validate_range(PortRange range);

// The candidates for a new tenant, each once, beginning at a place given by `seed`. The choice is the
// first for which `take` is true.
std::optional<Address> pick_address(Subnet pool, const std::vector<Subnet>& avoided, std::uint32_t seed,
                                    const std::function<bool(Address)>& take);
std::optional<PortRange> pick_range(const std::vector<PortRange>& avoided, std::uint32_t seed,
                                    const std::function<bool(PortRange)>& take);

}  // namespace ranchshim::netns
