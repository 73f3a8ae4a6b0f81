// What a tenant brings from its earlier launches.
#pragma once

#include <optional>

#include "tenants/spec/plan.h"
#include "tenants/state/data_dir.h"

namespace ranchshim::shim {

// Both are empty for a new tenant.
struct LockedState {
  std::optional<tenants::DataDir> data_dir;  // locked
  std::optional<tenants::Identity> record;
};

// Locks the data directory, and settles with its record what the plan has left open. Refuses data that the
// tenant must not start from.
LockedState lock_and_load_state(tenants::Plan& plan);

}  // namespace ranchshim::shim
