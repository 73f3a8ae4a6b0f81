// Tenants that cannot run side by side on one node.
#pragma once

#include <span>
#include <vector>

#include "tenants/spec/dry_run.h"

namespace ranchshim::tenants {

// One error for each pair that clashes. It points at the later tenant and names the earlier.
std::vector<sys::Error> find_conflicts(std::span<const DryRun> plans);

}  // namespace ranchshim::tenants
