// A tenant's figures in Prometheus' text format.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "cgroups/limits.h"
#include "cgroups/usage.h"
#include "netns/settings.h"
#include "sys/project_quota.h"
#include "tenants/state/status.h"

namespace ranchshim::shim {

using Seconds = std::chrono::duration<double>;

// What runs have used. Counts add up over runs; memory and pids are those of the last one added.
struct Consumption {
  cgroups::Usage usage;
  netns::Traffic traffic;

  void add(const cgroups::Usage& more_usage, const netns::Traffic& more_traffic);
};

struct Metrics {
  std::string tenant;
  tenants::State state = tenants::State::queued;
  bool in_crash_loop = false;
  std::map<tenants::Cause, std::uint64_t> restarts;
  std::uint64_t back_outs = 0;
  Seconds time_queued{};                           // of this start, so far
  std::optional<Seconds> time_to_ready;            // from admission, of the last start that got there
  std::optional<std::int64_t> certificate_expiry;  // the soonest, in seconds since 1970
  std::optional<std::time_t> last_backup;
  sys::Bytes working_set;
  Consumption consumption;
  cgroups::Limits limits;
  std::optional<sys::ProjectQuota> disk;
  std::optional<std::uint32_t> max_connections;
};

std::string render(const Metrics& metrics);
// What is known of a tenant without asking its launcher.
std::string render_at_rest(const std::string& tenant, tenants::State state,
                           std::optional<std::time_t> last_backup);

}  // namespace ranchshim::shim
