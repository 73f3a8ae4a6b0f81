// What a tenant's network is made from, and what it counts.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "netns/address.h"
#include "sys/error.h"

namespace ranchshim::netns {

inline constexpr std::uint32_t min_mtu = 576;
inline constexpr std::uint32_t max_mtu = 65535;

struct NetworkSettings {
  std::optional<std::uint32_t> mtu{};  // none: the uplink's
  std::vector<IpAddress> resolvers{};  // empty: every lookup fails at once
  std::vector<Port> allow_node_ports{};
  std::vector<Subnet> deny{};
  std::optional<std::uint32_t> max_connections{};  // that the tenant has opened
  // The tenant's cluster and service ranges. Clients from there are source-translated, or the replies
  // would stay inside.
  std::vector<Subnet> inner_subnets{};
  // Whether the filter must hold even while a killed launcher's tenant dies. That takes one more process.
  bool guards_link = false;
  // These three are called from the event loop. None may destroy the Network.
  // Trouble that does not end the run: each repair, and each other kind once.
  std::function<void(const sys::Error&)> warn{};
  // Damage that cannot be repaired in place, but that a restart would mend. The tenant's link is down from
  // then on.
  std::function<void(const sys::Error&)> on_damage{};
  // Trouble that a restart cannot mend, such as the host's forwarding being off; then nothing, once it is
  // over.
  std::function<void(const std::optional<sys::Error>&)> on_outage{};
};

// Bytes to and from the tenant in this run, over its link and through the relays.
struct Traffic {
  std::uint64_t bytes_in = 0;
  std::uint64_t bytes_out = 0;
  std::uint64_t over_connection_limit = 0;  // packets that were dropped for it
};

}  // namespace ranchshim::netns
