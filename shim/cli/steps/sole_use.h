// Makes sure that no program has a stopped tenant's datastore open.
#pragma once

#include <string>

#include "tenants/distro/volume.h"

namespace ranchshim::shim {

// A launcher that was killed during a backup's freeze leaves its tenant frozen on cgroup v1, with its locks.
// This ends such a tenant, and refuses any other user of the data.
void require_sole_use(const std::string& name, const sys::Path& data_dir, const tenants::Profile& next = {});

}  // namespace ranchshim::shim
