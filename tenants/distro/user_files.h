// The user's own k3s or RKE2 files, and how they reach the tenant's private settings directory.
#pragma once

#include <vector>

#include "tenants/distro/generate.h"
#include "tenants/rootfs/mount_plan.h"

namespace ranchshim::tenants {

struct UserFile {
  sys::Path source;
  sys::Path target;
  // Otherwise it is copied, so that the original stays as it is whatever the tenant writes.
  bool is_mounted = false;
};

// The generated files must sit beside the user's, so a volume on the settings directory or on its drop-in
// folder is taken out of `mounts`, and its entries come in one by one. In place, so do the launcher's.
std::vector<UserFile> gather_user_files(const Profile& profile, MountPlan& mounts);

UserSettings read_user_settings(const Profile& profile, const std::vector<UserFile>& files);

}  // namespace ranchshim::tenants
