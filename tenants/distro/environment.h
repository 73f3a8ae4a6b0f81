// The variables that a Kubernetes profile adds for its workload, and for commands run beside it.
#pragma once

#include "cgroups/limits.h"
#include "tenants/distro/tenant_view.h"
#include "tenants/distro/version.h"

namespace ranchshim::tenants {

// A variable that the user has set stays as it is, but for NO_PROXY, which is added to.
void add_profile_environment(const TenantView& tenant, const cgroups::Ceiling& ceiling,
                             const std::optional<Version>& version, const GeneratedSettings& settings,
                             Environment& environment);

// So that kubectl and crictl talk to this tenant, and not to whatever root's own files name.
Environment exec_environment(const TenantView& tenant, const DistroSettings& effective);

}  // namespace ranchshim::tenants
