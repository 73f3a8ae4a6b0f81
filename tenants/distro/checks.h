// The health checks that each profile brings.
#pragma once

#include <vector>

#include "tenants/distro/tenant_view.h"

namespace ranchshim::tenants {

// They follow the ports and folders that the command and settings choose: a check that can never pass
// would end a sound tenant at its start timeout.
std::vector<Check> profile_checks(const TenantView& tenant);
// What a pod needs besides: a kubeconfig, the default service account and a Node.
std::vector<Check> profile_start_checks(const TenantView& tenant);
// Requests that mend what a start that was cut short leaves in a cluster.
std::vector<Check> profile_repairs(const TenantView& tenant);

}  // namespace ranchshim::tenants
