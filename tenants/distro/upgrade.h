// Whether a cluster's data may pass from the version that last ran on it to the one that is about to.
#pragma once

#include <optional>

#include "tenants/distro/cluster_record.h"
#include "tenants/distro/tenant_view.h"
#include "tenants/finding.h"

namespace ranchshim::tenants {

// Throws for a step back or past a minor version, unless the tenant file allows it. Any other change is a
// notice. `version` is that of k3s or RKE2.
std::optional<Finding> judge_upgrade(const TenantView& tenant, const std::optional<ClusterRecord>& last,
                                     const std::optional<Version>& version, bool has_cluster);

}  // namespace ranchshim::tenants
