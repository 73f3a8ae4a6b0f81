// A tenant's k3s or RKE2 settings: the user's own, and those that are generated.
#pragma once

#include <vector>

#include "tenants/distro/cluster_record.h"
#include "tenants/distro/tenant_view.h"

namespace ranchshim::tenants {

// What the settings are for.
struct SettingsTarget {
  std::optional<Version> version{};
  bool has_cgroup_v1 = false;
};

struct RunSettings {
  GeneratedSettings generated;
  std::vector<Finding> notices;
  std::optional<ClusterRecord> record;  // nothing for an unknown version
};

// Reads the user's files as they are now.
TenantView view_tenant(TenantInputs inputs);

// What depends on a range that is yet to be picked is missing.
RunSettings settings_for_run(const TenantView& tenant, const cgroups::Ceiling& ceiling,
                             const SettingsTarget& target);

// The content of the tenant's settings directory for one start.
std::vector<GeneratedFile> settings_files(const TenantView& tenant, const GeneratedSettings& generated);

}  // namespace ranchshim::tenants
