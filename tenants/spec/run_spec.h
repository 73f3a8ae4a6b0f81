// What one run of a tenant is given, worked out anew at each start from its files, limits and version.
#pragma once

#include <optional>
#include <vector>

#include "tenants/spec/generated.h"

namespace ranchshim::tenants {

struct RunSpec {
  MountPlan mounts;
  Workload workload;
  cgroups::Limits limits;
  std::vector<GeneratedFile> files;
  std::vector<GeneratedFile> shadow_files;
  Environment exec_environment{};  // added for `exec` and command checks
  // Once the workload has ended, processes whose names start so are not waited for.
  std::string_view unawaited_processes{};
  std::vector<Notice> notices{};
  std::optional<ClusterRecord> cluster_record{};  // to save before the start
};

// Of the place where it runs.
struct RunLimits {
  cgroups::Limits effective;
  cgroups::Ceiling ceiling;
  bool has_cgroup_v1 = false;
};

RunSpec specify_run(const Plan& plan, const Identity& identity, const RunLimits& limits,
                    const std::optional<Version>& version);

struct VersionQuerySpec {
  RunSpec run;
  sys::Duration patience;
};

// Nothing where the tenant has no k3s or RKE2 that can be found.
std::optional<VersionQuerySpec> specify_version_query(const Plan& plan, const Identity& identity,
                                                      const RunLimits& limits);

}  // namespace ranchshim::tenants
