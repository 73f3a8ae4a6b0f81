// What a profile adds to a plan: mounts, ports, environment and the Kubernetes settings.
#pragma once

#include <vector>

#include "tenants/spec/plan.h"

namespace ranchshim::tenants {

const Profile& choose_profile(const Config& config, const std::optional<Identity>& record);
std::vector<Mount> profile_covers(const Profile& profile);
// Completes a plan that has its mounts and claims. Throws for settings that could not work.
void apply_profile(Plan& plan, const Host& host);

}  // namespace ranchshim::tenants
