#include "shim/cli/commands/commands.h"
#include "shim/cli/steps/launcher_client.h"
#include "shim/runtime/log.h"
#include "shim/runtime/print.h"
#include "sys/printable.h"
#include "sys/text.h"
#include "tenants/state/exit_status.h"
#include "tenants/state/registry.h"

namespace ranchshim::shim {

int update(const UpdateOptions& options) {
  const std::string name = tenants::find_running_tenant(options.name).name;
  log::set_tenant(name);
  const std::string lines = ask_launcher(name, message::Update{options.assignments});
  for (const std::string_view line : sys::split(lines, "\n")) {
    print(sys::printable(line) + '\n');
  }
  return tenants::exit_status::success;
}

}  // namespace ranchshim::shim
