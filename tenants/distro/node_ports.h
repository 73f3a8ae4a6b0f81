// Whether a cluster's NodePorts are among the ports that reach its tenant.
#pragma once

#include <optional>

#include "tenants/distro/tenant_view.h"

namespace ranchshim::tenants {

// For a tenant that knows whether its cluster is adopted. Nothing for a tenant without a port range.
std::optional<Finding> judge_node_ports(const TenantView& tenant, bool is_first_start);

}  // namespace ranchshim::tenants
