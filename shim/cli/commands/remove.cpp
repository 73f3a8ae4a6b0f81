#include <unistd.h>

#include <iostream>

#include "cgroups/tree.h"
#include "netns/claims/claims.h"
#include "shim/cli/commands/commands.h"
#include "shim/runtime/log.h"
#include "sys/files.h"
#include "sys/text.h"
#include "tenants/distro/volume.h"
#include "tenants/places.h"
#include "tenants/spec/neighbours.h"
#include "tenants/state/data_dir.h"
#include "tenants/state/exit_status.h"
#include "tenants/state/registry.h"
#include "tenants/state/runtime_entry.h"

namespace ranchshim::shim {
namespace {

void confirm(const tenants::Status& tenant) {
  if (::isatty(STDIN_FILENO) == 0) {
    throw sys::Error(fmt::format("removing deletes all of {}", tenant.data_dir), "confirm that with --yes");
  }
  std::cerr << fmt::format("Delete all of {}, etcd included? Type the tenant's name to confirm: ",
                           tenant.data_dir);
  std::string answer;
  std::getline(std::cin, answer);
  if (sys::trim(answer) != tenant.name) {
    throw sys::Error("that is not its name; nothing was removed");
  }
}

}  // namespace

int remove(const RemoveOptions& options) {
  const tenants::Status tenant = tenants::find_tenant(options.name, options.data_dir);
  log::set_tenant(tenant.name);
  if (tenant.state != tenants::State::stopped) {
    throw sys::Error("it is running", fmt::format("stop it first: ranchshim stop {}", tenant.name));
  }
  if (!options.data_dir) {
    tenants::require_no_copy(tenant);
  }
  const bool in_place = tenants::is_in_place(tenant.data_dir);
  if (in_place && !options.data_dir) {
    throw sys::Error(fmt::format("its data is {} itself", tenant.data_dir),
                     fmt::format("to empty that, say so: --data-dir {}", tenant.data_dir));
  }
  auto data_dir = tenants::DataDir::lock_existing(tenant.data_dir);
  if (!data_dir) {
    throw sys::Error(fmt::format("{} holds no tenant", tenant.data_dir),
                     "name its directory with --data-dir");
  }
  tenants::require_no_neighbour_within(tenant.data_dir);
  tenants::require_no_foreign_user(tenant.data_dir);
  if (!options.yes) {
    confirm(tenant);
  }
  // A launcher that was killed has left these.
  cgroups::sweep(cgroups::Home::find(sys::read_mountinfo()), tenant.name);
  netns::sweep(tenant.address);
  std::move(*data_dir).destroy(in_place);
  tenants::forget_tenant(tenant.name, tenant.data_dir);
  log::info("removed {}", tenant.data_dir);
  return tenants::exit_status::success;
}

}  // namespace ranchshim::shim
