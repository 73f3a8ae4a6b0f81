#include "shim/launch/preflight.h"

#include "shim/doctor/doctor.h"
#include "shim/privilege.h"
#include "tenants/plan/adoption.h"
#include "tenants/plan/command.h"
#include "tenants/storage/data_dir.h"
#include "tenants/storage/vetting.h"

namespace ranchshim::shim {

void preflight(const tenants::Plan& plan, const cgroups::Home& home, const tenants::Surroundings& here) {
  require_privilege();
  tenants::DataDir::finish_swap(plan.mounts.data_dir);
  tenants::require_volumes(plan);
  tenants::require_workdir(plan);
  tenants::require_command(plan);
  tenants::require_not_nested(plan.mounts.data_dir, plan.places());
  tenants::require_no_data_elsewhere(plan, here);
  home.require(plan.config.resources, plan.controllers);
  doctor::require_fit_host(plan, here);
}

}  // namespace ranchshim::shim
