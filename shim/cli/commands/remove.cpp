#include <unistd.h>

#include <iostream>

#include "cgroups/tree.h"
#include "netns/claims/claims.h"
#include "shim/cli/commands/commands.h"
#include "shim/runtime/log.h"
#include "sys/files.h"
#include "sys/text.h"
#include "tenants/distro/volume.h"
#include "tenants/name.h"
#include "tenants/places.h"
#include "tenants/spec/neighbours.h"
#include "tenants/state/data_dir.h"
#include "tenants/state/exit_status.h"
#include "tenants/state/locations.h"
#include "tenants/state/prior_entries.h"
#include "tenants/state/registry.h"
#include "tenants/state/runtime_entry.h"

namespace ranchshim::shim {
namespace {

// The entries that are not the tenant's. Where it was given a directory with other files in it, later files
// may be their owner's too.
std::vector<std::string> entries_to_keep(const tenants::DataDir& data_dir) {
  const auto prior = tenants::read_prior_entries(data_dir.state_dir());
  if (!prior) {
    return {};
  }
  const std::vector<std::string> foreign = tenants::foreign_entries(data_dir.root());
  std::vector<std::string> names = data_dir.root().list();
  std::erase_if(names, [&](const std::string& name) {
    return name == tenants::state_folder ||
           (std::ranges::count(*prior, name) == 0 && !std::ranges::binary_search(foreign, name));
  });
  return names;
}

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
  tenants::require_no_foreign_user(tenant.data_dir);
  const std::vector<std::string> kept = entries_to_keep(*data_dir);
  if (!options.yes) {
    confirm(tenant, !kept.empty());
  }
  // A launcher that was killed has left these.
  cgroups::sweep(cgroups::Home::find(sys::read_mountinfo()), tenant.name);
  netns::sweep(tenant.address);
  std::move(*data_dir).destroy(in_place, kept);
  tenants::forget_tenant(tenant.name, tenant.data_dir);
  if (tenants::noted_location(tenant.name) == tenant.data_dir) {
    tenants::forget_location(tenant.name);
  }
  log::info("removed {}{}", kept.empty() ? "" : "its data from ", tenant.data_dir);
  for (const std::string& name : kept) {
    log::info("kept {}, which ranchshim did not make", tenant.data_dir / name);
  }
  return tenants::exit_status::success;
}

}  // namespace ranchshim::shim
