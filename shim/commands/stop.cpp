#include "shim/commands/commands.h"
#include "shim/exit_status.h"
#include "shim/messages.h"
#include "shim/output/log.h"
#include "shim/state/registry.h"
#include "shim/state/runtime_entry.h"

namespace ranchshim::shim {

int stop(const StopOptions& options) {
  const std::string name = find_running_tenant(options.name).name;
  log::set_tenant(name);
  const auto launcher = connect_to_launcher(name);
  if (!launcher) {
    log::info("it is not running");
    return exit_status::success;
  }
  send(*launcher, message::Stop{});
  // The launcher holds the connection until it exits, which is after it has let go of everything.
  while (launcher->receive()) {
  }
  return exit_status::success;
}

}  // namespace ranchshim::shim
