// A plan's k3s or RKE2 settings: the user's own, and those that are generated.
#pragma once

#include <vector>

#include "tenants/spec/generated.h"
#include "tenants/spec/plan.h"

namespace ranchshim::tenants {

// What the settings are for.
struct SettingsTarget {
  std::optional<Version> version{};
  bool has_cgroup_v1 = false;
};

struct RunSettings {
  GeneratedSettings generated;
  std::vector<Notice> notices;
  std::optional<ClusterRecord> record;  // nothing for an unknown version
};

// `check` needs no root, and a config.yaml with a token in it is often for root alone. The plan then says so.
void probe_user_files(Plan& plan);
PinnedSettings pinned_settings(const Profile& profile, const DistroSettings& effective);
// What is asked for, whatever the version and the cluster's past. What depends on a range that is yet to be
// picked is missing.
GeneratedSettings asked_settings(const Plan& plan);
// As far as they are known before a start.
RunSettings foreseen_settings(const Plan& plan, const cgroups::Ceiling& ceiling,
                              const SettingsTarget& target);
RunSettings settings_for_run(const Plan& plan, const Identity& identity, const cgroups::Ceiling& ceiling,
                             const SettingsTarget& target);
// The content of the tenant's settings directory for one start.
std::vector<GeneratedFile> settings_files(const Plan& plan, const GeneratedSettings& generated);

}  // namespace ranchshim::tenants
