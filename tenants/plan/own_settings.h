// The user's own k3s or RKE2 files, and how they reach the tenant's private settings directory.
#pragma once

#include <vector>

#include "tenants/plan/mounts.h"
#include "tenants/profiles/generate.h"

namespace ranchshim::tenants {

struct OwnFile {
  sys::Path source;
  sys::Path target;
  // Otherwise it is copied, so that the original stays as it is whatever the tenant writes.
  bool is_mounted = false;
};

// The generated files must sit beside the user's, so a volume on the settings directory or on its drop-in
// folder is taken out of `mounts`, and its entries come in one by one. In place, so do the launcher's.
std::vector<OwnFile> gather_own_files(const Profile& profile, MountPlan& mounts);

OwnSettings read_own_settings(const Profile& profile, const std::vector<OwnFile>& files);

}  // namespace ranchshim::tenants
