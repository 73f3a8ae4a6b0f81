// The few devices that a tenant in a user namespace has.
#pragma once

#include <vector>

#include "cgroups/delegation.h"
#include "tenants/rootfs/mount_plan.h"

namespace ranchshim::shim {

// The standard ones, and the character devices among the plan's volumes. A block device there is an error.
std::vector<cgroups::CharacterDevice> allowed_devices(const tenants::MountPlan& plan);

// Replaces /dev. For init, while it is still the host's root.
void mount_private_devices(uid_t tenant_root);

}  // namespace ranchshim::shim
