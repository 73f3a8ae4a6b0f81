// Decides the tenant's view of the filesystem.
#pragma once

#include <vector>

#include "tenants/config/config.h"
#include "tenants/distro/profile.h"
#include "tenants/rootfs/mount_plan.h"
#include "tenants/spec/host.h"
#include "tenants/state/stored_state.h"

namespace ranchshim::tenants {

// Free of symlinks.
sys::Path choose_data_dir(const Config& config, const Host& host);

MountPlan plan_mounts(const Config& config, const Host& host, const StoredState& stored,
                      const Profile& profile);

}  // namespace ranchshim::tenants
