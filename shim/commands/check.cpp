#include "shim/commands/commands.h"
#include "shim/exit_status.h"
#include "shim/output/log.h"
#include "shim/output/plan_report.h"
#include "shim/output/print.h"
#include "tenants/plan/fleet.h"

namespace ranchshim::shim {

int check(const CheckOptions& options) {
  const std::vector<sys::Path> paths(options.paths.begin(), options.paths.end());
  const tenants::Fleet fleet = tenants::plan_fleet(paths, tenants::Surroundings::observe());
  print(options.json ? plans_as_json(fleet.plans) : plans_as_text(fleet.plans));
  for (const sys::Error& error : fleet.errors) {
    log::error(error);
  }
  return fleet.errors.empty() ? exit_status::success : exit_status::failure;
}

}  // namespace ranchshim::shim
