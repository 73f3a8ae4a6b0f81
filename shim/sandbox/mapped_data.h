// Keeps the node safe from a data directory that an unprivileged tenant writes to as its root.
#pragma once

#include "tenants/state/data_dir.h"

namespace ranchshim::shim {

// What such a tenant's root writes is the real root's on disk, setuid programs too. Closes the default place
// to the node's users, and warns of any other that they can reach.
void keep_users_from(const sys::Path& data_dir);

// Readies a data directory for a tenant that owns it through an idmapped mount.
void guard_mapped_data(const tenants::DataDir& data_dir);

}  // namespace ranchshim::shim
