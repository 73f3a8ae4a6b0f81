// Finding tenants: those that have run since the node started, and those stored in the default places.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tenants/state/status.h"

namespace ranchshim::tenants {

// By name.
std::vector<Status> all_tenants();

// The tenant in `data_dir`, or the one with that name, or the only one. Throws where there is none such.
Status find_tenant(const std::optional<std::string>& name, const std::optional<std::string>& data_dir = {});

// For a tenant that was found by name and is about to be deleted or replaced. Refuses a folder such as
// /var/lib/ranchshim/acme.old.
void require_no_copy(const Status& tenant);

// As find_tenant, but with no name the only running tenant will do.
Status find_running_tenant(const std::optional<std::string>& name);
// Whether a tenant that shows as stopped has a launcher all the same: in another container, or one whose
// runtime entry was deleted.
bool has_unseen_launcher(const Status& tenant);

}  // namespace ranchshim::tenants
