#include "shim/cli/steps/removal.h"

#include <algorithm>

#include "cgroups/tree.h"
#include "netns/claims/claims.h"
#include "netns/link/network.h"
#include "shim/launcher/program_store.h"
#include "shim/runtime/log.h"
#include "tenants/distro/volume.h"
#include "tenants/places.h"
#include "tenants/state/locations.h"
#include "tenants/state/prior_entries.h"
#include "tenants/state/runtime_entry.h"

namespace ranchshim::shim {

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

void delete_tenant(const tenants::Status& tenant, tenants::DataDir data_dir, bool keep_directory,
                   std::span<const std::string> also_kept) {
  std::vector<std::string> kept = entries_to_keep(data_dir);
  kept.insert(kept.end(), also_kept.begin(), also_kept.end());
  // A launcher that was killed has left these.
  cgroups::sweep(cgroups::Home::find(sys::read_mountinfo()), tenant.name);
  netns::sweep(tenant.address);
  std::move(data_dir).destroy(keep_directory, kept);
  tenants::forget_tenant(tenant.name, tenant.data_dir);
  if (tenants::noted_location(tenant.name) == tenant.data_dir) {
    tenants::forget_location(tenant.name);
  }
  log::info("removed {}{}", kept.empty() ? "" : "its data from ", tenant.data_dir);
  for (const std::string& name : kept) {
    log::info("kept {}, which ranchshim did not make", tenant.data_dir / name);
  }
  try {
    clean_program_store();
  } catch (const sys::Error& error) {
    log::warn(error);
  }
}

}  // namespace ranchshim::shim
