// What a tenant has used, and which limits it has run into.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "sys/units.h"

namespace ranchshim::cgroups {

// What ran out of memory.
enum class OomScope {
  none,    // nothing was killed
  tenant,  // the tenant's own limit
  above,   // a limit over the launcher, such as its pod's
  inside,  // a limit that the tenant set, such as one of its pods'
  node,    // the machine, or on v2 a limit above what we can see
};

// For how long some of the tenant's tasks, and all of them, waited for a resource.
struct Stall {
  std::chrono::microseconds some{};
  std::chrono::microseconds full{};
};

struct Pressure {
  Stall cpu;
  Stall memory;
  Stall io;
};

// Counts run from the making of the tree. A figure is 0 where its controller is missing.
struct Usage {
  std::chrono::microseconds cpu_time{};
  std::chrono::microseconds throttled_time{};
  std::uint64_t periods = 0;
  std::uint64_t throttled_periods = 0;
  sys::Bytes memory{};
  std::uint64_t oom_kills = 0;  // anywhere in the tree
  // Where several ran out during the run, the first of them in OomScope's order.
  OomScope oom_scope = OomScope::none;
  std::uint64_t pids = 0;
  std::uint64_t pids_limit_hits = 0;
  std::optional<Pressure> pressure{};
};

}  // namespace ranchshim::cgroups
