#include "shim/cli/commands/commands.h"
#include "shim/cli/steps/launcher_client.h"
#include "shim/runtime/log.h"
#include "shim/runtime/messages.h"
#include "tenants/state/exit_status.h"
#include "tenants/state/registry.h"
#include "tenants/state/runtime_entry.h"

namespace ranchshim::shim {

int stop(const StopOptions& options) {
  const tenants::Status tenant = tenants::find_running_tenant(options.name);
  const std::string& name = tenant.name;
  log::set_tenant(name);
  tenants::set_stop_request(name, true);
  const auto launcher = tenants::connect_to_launcher(name);
  // With a runtime entry it is one that is still starting, for which the request above is meant.
  if (!launcher && tenants::has_unseen_launcher(tenant) && !tenants::read_runtime_status(name)) {
    throw sys::Error("a launcher holds its data directory, but has no control socket here",
                     "if it runs in another container, stop it there; otherwise send that launcher SIGTERM");
  }
  if (!launcher) {
    log::info("it is not running");
    return tenants::exit_status::success;
  }
  send(*launcher, message::Stop{});
  // The launcher holds the connection until it exits, which is after it has let go of everything.
  while (await_answer(*launcher, name)) {
  }
  return tenants::exit_status::success;
}

}  // namespace ranchshim::shim
