#include "shim/cli/commands/commands.h"
#include "shim/cli/reports/dry_run_report.h"
#include "shim/runtime/log.h"
#include "shim/runtime/print.h"
#include "tenants/spec/fleet.h"
#include "tenants/state/exit_status.h"

namespace ranchshim::shim {

int check(const CheckOptions& options) {
  const std::vector<sys::Path> paths(options.paths.begin(), options.paths.end());
  const tenants::Fleet fleet = tenants::check_fleet(paths, tenants::Host::observe());
  print(options.json ? dry_runs_as_json(fleet.tenants) : dry_runs_as_text(fleet.tenants));
  for (const auto& [file, error] : fleet.errors) {
    log::error(error);
  }
  return fleet.errors.empty() ? tenants::exit_status::success : tenants::exit_status::failure;
}

}  // namespace ranchshim::shim
