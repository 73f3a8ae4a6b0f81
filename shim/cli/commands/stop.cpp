#include "shim/cli/commands/commands.h"
#include "shim/runtime/log.h"
#include "shim/runtime/messages.h"
#include "tenants/state/exit_status.h"
#include "tenants/state/registry.h"
#include "tenants/state/runtime_entry.h"

namespace ranchshim::shim {

int stop(const StopOptions& options) {
  const std::string name = tenants::find_running_tenant(options.name).name;
  log::set_tenant(name);
  tenants::set_stop_request(name, true);
  const auto launcher = tenants::connect_to_launcher(name);
  if (!launcher) {
    log::info("it is not running");
    return tenants::exit_status::success;
  }
  send(*launcher, message::Stop{});
  // The launcher holds the connection until it exits, which is after it has let go of everything.
  while (launcher->receive()) {
  }
  return tenants::exit_status::success;
}

}  // namespace ranchshim::shim
