#include "shim/launcher/preflight.h"

#include "shim/doctor/doctor.h"
#include "shim/runtime/privilege.h"
#include "tenants/spec/adoption.h"
#include "tenants/spec/command.h"
#include "tenants/state/data_dir.h"
#include "tenants/state/vetting.h"

namespace ranchshim::shim {

void preflight(const tenants::Plan& plan, const cgroups::Home& home, const tenants::Host& host) {
  require_privilege();
  tenants::DataDir::finish_swap(plan.mounts.data_dir);
  tenants::require_volumes(plan);
  tenants::require_workdir(plan);
  tenants::require_command(plan);
  tenants::require_not_nested(plan.mounts.data_dir, plan.places());
  tenants::require_no_data_elsewhere(plan, host);
  home.require(plan.config.resources, plan.controllers);
  doctor::require_fit_host(plan, host);
}

}  // namespace ranchshim::shim
