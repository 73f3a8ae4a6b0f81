// What a tenant brings from its earlier launches.
#pragma once

#include <optional>

#include "tenants/plan/plan.h"
#include "tenants/storage/data_dir.h"

namespace ranchshim::shim {

// Both are empty for a new tenant.
struct Past {
  std::optional<tenants::DataDir> data_dir;  // locked
  std::optional<tenants::Identity> record;
};

// Locks the data directory, and settles with its record what the plan has left open. Refuses data that the
// tenant must not start from.
Past recall(tenants::Plan& plan);

}  // namespace ranchshim::shim
