// Settings that work for a k3s on a machine of its own and cannot in a tenant, mostly since they name things
// of the node's.
#pragma once

#include <optional>
#include <vector>

#include "tenants/distro/tenant_view.h"

namespace ranchshim::tenants {

//  Refuses a first start, or adds a notice.
void check_unfit_settings(const TenantView& tenant, std::vector<Finding>& notices);

// Reservations or static pods that do not fit into these limits.
std::optional<sys::Error> find_unfit_limit(const TenantView& tenant, const DistroSettings& effective,
                                           const cgroups::Ceiling& ceiling);

// A copy of the node's `resolv-conf`, where the tenant's own folders would hide it.
std::optional<GeneratedFile> hidden_resolv_conf(const TenantView& tenant, const DistroSettings& effective);

}  // namespace ranchshim::tenants
