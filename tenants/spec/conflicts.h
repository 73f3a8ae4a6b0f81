// Plans that cannot run side by side on one node.
#pragma once

#include <span>
#include <vector>

#include "tenants/spec/plan.h"

namespace ranchshim::tenants {

// One error for each pair that clashes. It points at the later plan and names the earlier.
std::vector<sys::Error> find_conflicts(std::span<const Plan> plans);

}  // namespace ranchshim::tenants
