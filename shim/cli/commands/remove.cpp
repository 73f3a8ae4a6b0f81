#include <unistd.h>

#include <iostream>

#include "shim/cli/commands/commands.h"
#include "shim/cli/steps/removal.h"
#include "shim/cli/steps/sole_use.h"
#include "shim/runtime/log.h"
#include "sys/files.h"
#include "sys/text.h"
#include "tenants/distro/volume.h"
#include "tenants/name.h"
#include "tenants/spec/neighbours.h"
#include "tenants/state/data_dir.h"
#include "tenants/state/exit_status.h"
#include "tenants/state/locations.h"
#include "tenants/state/registry.h"
#include "tenants/state/runtime_entry.h"

namespace ranchshim::shim {
namespace {

void confirm(const tenants::Status& tenant, bool keeps_some) {
  const std::string what =
      fmt::format("{} {}", keeps_some ? "the tenant's data in" : "all of", tenant.data_dir);
  if (::isatty(STDIN_FILENO) == 0) {
    throw sys::Error(fmt::format("removing deletes {}", what), "confirm that with --yes");
  }
  std::cerr << fmt::format("Delete {}, etcd included? Type the tenant's name to confirm: ", what);
  std::string answer;
  std::getline(std::cin, answer);
  if (sys::trim(answer) != tenant.name) {
    throw sys::Error("that is not its name; nothing was removed");
  }
}

// False unless the host's note is all that is left of the tenant.
bool forget_missing(const RemoveOptions& options) {
  tenants::require_valid_name(options.name);
  const auto noted = tenants::noted_location(options.name);
  const auto holder = noted ? tenants::read_identity(*noted) : std::nullopt;
  const auto running = tenants::read_runtime_status(options.name);
  if (!noted || (holder && holder->name == options.name) ||
      (options.data_dir && sys::real_path(*options.data_dir) != *noted) ||
      (running && running->state != tenants::State::stopped)) {
    return false;
  }
  tenants::forget_location(options.name);
  tenants::forget_tenant(options.name, *noted);
  log::set_tenant(options.name);
  log::info("forgot it; {} does not hold it now, so no data was deleted", *noted);
  return true;
}

}  // namespace

int remove(const RemoveOptions& options) {
  if (forget_missing(options)) {
    return tenants::exit_status::success;
  }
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
  require_sole_use(tenant.name, tenant.data_dir);
  if (!options.yes) {
    confirm(tenant, !entries_to_keep(*data_dir).empty());
  }
  delete_tenant(tenant, std::move(*data_dir), in_place);
  return tenants::exit_status::success;
}

}  // namespace ranchshim::shim
