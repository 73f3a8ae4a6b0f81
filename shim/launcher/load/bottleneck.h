// Tells from a tenant's recent load what has been slowing it: memory that thrashes, a CPU limit or its disk.
#pragma once

#include <chrono>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "cgroups/load.h"

namespace ranchshim::shim {

// A Rancher or a k3s goes on growing for about this long after it is ready.
inline constexpr std::chrono::seconds settling_time{90};

struct LoadSample {
  std::chrono::steady_clock::time_point time;
  cgroups::Load load;
};

// Oldest first.
using LoadHistory = std::deque<LoadSample>;

// The kernel evicts pages that the tenant needs, and the tenant reads them again, over and over.
struct Thrash {
  // What memory ran short under.
  enum class Bound { inside, tenant, above, hidden, node };

  sys::Bytes reread_per_second{};
  Bound bound = Bound::node;
  std::optional<cgroups::MemoryLimit> limit{};  // where it is in sight
  std::optional<sys::Bytes> hidden_limit{};     // v1 tells its size

  [[nodiscard]] bool is_at_tenant_limit() const { return bound == Bound::inside || bound == Bound::tenant; }
};

// The rate of a thrash that has gone on until the last sample. A cold start reads pages again too, but those
// then stay in its cache.
std::optional<sys::Bytes> thrash_rate(const LoadHistory& history);

// "memory thrashed at the tenant's own limit of 700 MiB (310 MiB read again each second)"
std::string describe(const Thrash& thrash);
std::string remedy_for(const Thrash& thrash);

struct Bottleneck {
  std::string detail;
  std::string remedy;
  std::string key{};  // of the tenant file, which the remedy asks to change
};

// The likeliest cause of a stall comes first. `thrash` is the latest within the history.
std::vector<Bottleneck> find_bottlenecks(const LoadHistory& history, const std::optional<Thrash>& thrash);

}  // namespace ranchshim::shim
