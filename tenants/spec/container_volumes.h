// The volumes that a container has on the very directories that its tenant would get from elsewhere.
#pragma once

#include <optional>
#include <vector>

#include "tenants/finding.h"
#include "tenants/rootfs/mount_plan.h"
#include "tenants/spec/host.h"

namespace ranchshim::tenants {

// The volume on k3s's or RKE2's own folder, where /var/lib/rancher is none.
std::optional<sys::Path> find_state_volume(const Host& host);
// Shows the .ranchshim of that volume at its usual path, so that a new container has the tenant. It is for
// every command, and does nothing where it may not.
void recover_state_from_volume() noexcept;

// Takes out of the plan the private directories that give way to a volume, and returns those volumes.
std::vector<Volume> use_container_volumes(const Config& config, const Host& host, MountPlan& plan);
// Says where data is out of the tenant's sight because of those choices.
std::vector<Finding> explain_volume_choices(const MountPlan& plan);

// The settings directory, where that is on a volume that can be written.
std::optional<sys::Path> find_settings_volume(const MountPlan& plan, const Host& host);

}  // namespace ranchshim::tenants
