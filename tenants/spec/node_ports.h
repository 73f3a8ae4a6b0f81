// Whether a cluster's NodePorts are among the ports that reach its tenant.
#pragma once

#include <optional>

#include "tenants/spec/plan.h"

namespace ranchshim::tenants {

// For a plan that knows whether its cluster is adopted. Nothing for a tenant without a port range.
std::optional<Finding> judge_node_ports(const Plan& plan, bool is_first_start);

}  // namespace ranchshim::tenants
