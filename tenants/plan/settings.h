// A plan's k3s or RKE2 settings: the user's own, and those that are generated.
#pragma once

#include <vector>

#include "tenants/plan/generated.h"
#include "tenants/plan/plan.h"

namespace ranchshim::tenants {

// `check` needs no root, and a config.yaml with a token in it is often for root alone. The plan then says so.
void probe_own_files(Plan& plan);
PinnedSettings pinned_settings(const Profile& profile, const Settings& effective);
// As far as they are known before a start: what depends on a range that is yet to be picked is missing.
GeneratedSettings foreseen_settings(const Plan& plan, const cgroups::Ceiling& ceiling);
// The content of the tenant's settings directory for one start.
std::vector<GeneratedFile> settings_files(const Plan& plan, const Identity& identity,
                                          const cgroups::Ceiling& ceiling);

}  // namespace ranchshim::tenants
