// The volumes that a container has on the very directories that its tenant would get from elsewhere.
#pragma once

#include <optional>
#include <vector>

#include "tenants/plan/surroundings.h"
#include "tenants/profiles/datastore.h"
#include "tenants/storage/layout.h"

namespace ranchshim::tenants {

// The volume on k3s's or RKE2's own folder, where /var/lib/rancher is none.
std::optional<sys::Path> find_state_volume(const Surroundings& here);
// Shows the .ranchshim of that volume at its usual path, so that a new container has the tenant. It is for
// every command, and does nothing where it may not.
void recover_state_from_volume() noexcept;

// Takes out of the plan the private directories that give way to a volume, and returns those volumes.
std::vector<Volume> use_container_volumes(const Config& config, const Surroundings& here, MountPlan& plan);
// Says where data is out of the tenant's sight because of those choices.
std::vector<Finding> explain_volume_choices(const MountPlan& plan);

// The settings directory, where that is on a volume that can be written.
std::optional<sys::Path> find_settings_volume(const MountPlan& plan, const Surroundings& here);

}  // namespace ranchshim::tenants
