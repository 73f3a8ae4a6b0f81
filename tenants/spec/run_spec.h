// The second of the two steps from a tenant file to a process: all that one run is given, as plain data. It
// is worked out anew for each run, from the user's files, the node's resolvers, the limits and the version
// of that moment.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cgroups/home.h"
#include "netns/settings.h"
#include "tenants/distro/specify.h"
#include "tenants/spec/reservation.h"

namespace ranchshim::tenants {

struct HealthSpec {
  std::vector<Check> checks;          // all must pass; with none, a tenant is ready once started
  std::vector<Check> start_checks{};  // these too, until it is ready
  bool is_profiles = false;           // nobody asked for them
  sys::Duration period{};
  sys::Duration timeout{};
  std::uint32_t failures = 0;
  sys::Duration start_timeout{};

  bool operator==(const HealthSpec&) const = default;
};

struct RunSpec {
  std::string name;
  std::string hostname;
  Workload workload;
  Environment exec_environment{};  // added for `exec` and command checks
  Environment secrets{};           // the values that no message may repeat
  ContainerRuntime runtime{};
  std::vector<sys::Path> stale_files{};  // deleted before a start in the last one's sandbox

  MountPlan mounts{};
  // Both are empty until the reservation is granted.
  std::vector<GeneratedFile> files{};
  std::vector<GeneratedFile> shadow_files{};
  cgroups::Limits limits{};
  netns::NetworkSettings network{};
  SecurityConfig security{};
  std::optional<IdRange> ids{};

  HealthSpec health{};
  sys::Duration stop_timeout{};
  std::optional<ClusterSpec> cluster{};  // nothing for the profile "none"
  std::vector<Finding> notices{};
};

// What the launcher's cgroup makes of a tenant's limits.
struct RunLimits {
  cgroups::Limits effective;
  cgroups::Ceiling ceiling;
  bool has_cgroup_v1 = false;

  // As they are at this moment.
  static RunLimits under(const cgroups::Home& home, const cgroups::Limits& asked);
};

// `version` is that of the tenant's k3s or RKE2, where it is known.
RunSpec specify(const Config& config, const Host& host, const Reservation& reservation,
                const RunLimits& limits, const std::optional<Version>& version,
                const std::optional<SharedPrograms>& programs = {});

// A run that only prints that version, within its start timeout. Nothing where there is no program to ask.
std::optional<RunSpec> specify_version_query(const Config& config, const Host& host,
                                             const Reservation& reservation, const RunLimits& limits);

}  // namespace ranchshim::tenants
