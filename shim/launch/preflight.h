// What must hold before a launch touches anything.
#pragma once

#include "cgroups/home.h"
#include "tenants/plan/plan.h"

namespace ranchshim::shim {

// Throws unless this process can make namespaces.
void require_privilege();

// Throws for the first thing that is missing. It changes nothing.
void preflight(const tenants::Plan& plan, const cgroups::Home& home);

}  // namespace ranchshim::shim
