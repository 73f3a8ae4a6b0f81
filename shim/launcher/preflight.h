// What must hold before a launch touches anything.
#pragma once

#include "cgroups/home.h"
#include "tenants/spec/plan.h"

namespace ranchshim::shim {

// Throws for the first thing that is missing. Its one change is to finish a restore that was killed in its
// swap, since the checks look into the data directory.
void preflight(const tenants::Plan& plan, const cgroups::Home& home, const tenants::Host& host);

}  // namespace ranchshim::shim
