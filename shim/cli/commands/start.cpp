#include "shim/cli/commands/commands.h"
#include "shim/cli/steps/starting.h"
#include "shim/runtime/log.h"
#include "tenants/name.h"
#include "tenants/state/exit_status.h"
#include "tenants/state/registry.h"
#include "tenants/state/runtime_entry.h"

namespace ranchshim::shim {

int start(const StartOptions& options) {
  // One that has never run has only its file.
  const std::string name = options.name ? *options.name : tenants::find_tenant(std::nullopt).name;
  tenants::require_valid_name(name);
  log::set_tenant(name);
  const auto status = tenants::read_runtime_status(name);
  if (status && status->launcher_pid && status->state != tenants::State::stopping) {
    log::info("it is running already");
    follow_start({name, Outcome::Action::started, "", "", *status->launcher_pid, status->restarts});
  } else {
    follow_start(request_start(name));
  }
  return tenants::exit_status::success;
}

}  // namespace ranchshim::shim
