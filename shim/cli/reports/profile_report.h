// What a profile adds to a run besides mounts and ports, as `check` prints it.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "tenants/spec/dry_run.h"

namespace ranchshim::shim {

// Null for the profile "none". Values that look like secrets are hidden.
nlohmann::ordered_json kubernetes_report(const tenants::DryRun& tenant);

}  // namespace ranchshim::shim
