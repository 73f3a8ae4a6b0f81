// What a backup leaves out. Paths are relative to the data directory.
#pragma once

#include <set>

#include "sys/path.h"

namespace ranchshim::tenants {

// What belongs to the directory and not to the tenant, such as its lock. No backup may bring one.
bool is_bookkeeping(const sys::Path& relative);
// The lists of archives that k3s and RKE2 have imported into containerd's store, and do not import again.
std::set<sys::Path> image_import_caches();
// What a start does without, under any profile: containerd's store, those lists, logs and scratch space.
bool is_rebuilt(const sys::Path& relative);

}  // namespace ranchshim::tenants
