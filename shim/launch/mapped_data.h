// Keeps the node safe from a data directory that an unprivileged tenant writes to as its root.
#pragma once

#include "tenants/storage/data_dir.h"

namespace ranchshim::shim {

// Readies a data directory for a tenant that owns it through an idmapped mount.
void guard_mapped_data(const tenants::DataDir& data_dir);

}  // namespace ranchshim::shim
