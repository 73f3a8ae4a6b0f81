// The health checks that each profile brings.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tenants/config/supervision.h"
#include "tenants/profiles/profile.h"
#include "tenants/profiles/settings.h"

namespace ranchshim::tenants {

// They follow the ports and folders that `command` and `settings` choose: a check that can never pass
// would end a sound tenant at its start timeout.
std::vector<Check> profile_checks(const Profile& profile, std::span<const std::string> command,
                                  const Settings& settings);

}  // namespace ranchshim::tenants
