// Keeps an adopted cluster's node the same Node: under another name it would be a second one, and the pods
// and local volumes would stay with the first.
#pragma once

#include "tenants/spec/plan.h"

namespace ranchshim::tenants {

// At a first start, gives the tenant the node's name as its hostname. At any start, finds the node's
// password where the tenant has none yet. Returns what the operator must see to. It only reads.
std::vector<Finding> keep_node(Plan& plan, bool is_first_start);

}  // namespace ranchshim::tenants
