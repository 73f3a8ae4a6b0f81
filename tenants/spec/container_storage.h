// Where the tenant's containerd will keep the layers of its overlay mounts.
#pragma once

#include <optional>

#include "tenants/spec/plan.h"

namespace ranchshim::tenants {

// By the launcher's path; it need not exist yet. Nothing for a tenant that makes no such mounts.
std::optional<sys::Path> overlay_snapshot_folder(const Plan& plan);

}  // namespace ranchshim::tenants
