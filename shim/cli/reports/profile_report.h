// What a profile adds to a plan besides mounts and ports, as `check` prints it.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "tenants/spec/plan.h"

namespace ranchshim::shim {

// Null for the profile "none". Values that look like secrets are hidden.
nlohmann::ordered_json kubernetes_report(const tenants::Plan& plan);

}  // namespace ranchshim::shim
