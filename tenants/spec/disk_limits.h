// Whether the disk of a data directory can have the limits that a tenant file sets.
#pragma once

#include "tenants/config/config.h"

namespace ranchshim::tenants {

void require_enforceable_disk_limits(const Config& config, const sys::Path& data_dir);

}  // namespace ranchshim::tenants
