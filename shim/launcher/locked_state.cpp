#include "shim/launcher/locked_state.h"

#include "tenants/spec/adoption.h"
#include "tenants/state/vetting.h"

namespace ranchshim::shim {

LockedState lock_and_load_state(tenants::Plan& plan) {
  LockedState stored{tenants::DataDir::lock_existing(plan.mounts.data_dir), std::nullopt};
  if (stored.data_dir) {
    stored.data_dir->require_whole();
  }
  stored.record = tenants::read_identity(plan.mounts.data_dir);
  if (stored.record) {
    tenants::keep_identity(plan, *stored.record);
  }
  tenants::require_no_foreign_user(plan.mounts.data_dir, plan.places());
  if (const auto refusal = tenants::survey_data(plan, stored.record)) {
    throw sys::Error(*refusal);
  }
  return stored;
}

}  // namespace ranchshim::shim
