#include "shim/launch/past.h"

#include "tenants/plan/adoption.h"
#include "tenants/storage/vetting.h"

namespace ranchshim::shim {

Past recall(tenants::Plan& plan) {
  Past past{tenants::DataDir::lock_existing(plan.mounts.data_dir), std::nullopt};
  if (past.data_dir) {
    past.data_dir->require_whole();
  }
  past.record = tenants::read_identity(plan.mounts.data_dir);
  if (past.record) {
    tenants::keep_identity(plan, *past.record);
  }
  tenants::require_no_foreign_user(plan.mounts.data_dir, plan.places());
  if (const auto refusal = tenants::survey_data(plan, past.record)) {
    throw sys::Error(*refusal);
  }
  return past;
}

}  // namespace ranchshim::shim
