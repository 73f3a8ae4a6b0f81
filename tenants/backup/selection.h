// What a backup leaves out. Paths are relative to the data directory.
#pragma once

#include "sys/path.h"

namespace ranchshim::tenants {

// What belongs to the directory and not to the tenant, such as its lock. No backup may bring one.
bool is_bookkeeping(const sys::Path& relative);
// What a start does without, under any profile: containerd's store, logs and scratch space.
bool is_rebuilt(const sys::Path& relative);

}  // namespace ranchshim::tenants
