// Decides the tenant's view of the filesystem.
#pragma once

#include <vector>

#include "tenants/config/config.h"
#include "tenants/rootfs/mount_plan.h"
#include "tenants/spec/host.h"

namespace ranchshim::tenants {

inline constexpr std::string_view node_password_folder = "/etc/rancher/node";

// Free of symlinks.
sys::Path choose_data_dir(const Config& config, const Host& host);

// `more_covers` are a profile's.
MountPlan plan_mounts(const Config& config, const Host& host, std::vector<Mount> more_covers = {});

}  // namespace ranchshim::tenants
