// What must hold before a launch touches anything.
#pragma once

#include "cgroups/home.h"
#include "tenants/spec/dry_run.h"

namespace ranchshim::shim {

// Throws for the first thing that is missing.
void preflight(const tenants::DryRun& tenant, const cgroups::Home& home, const tenants::Host& host);

}  // namespace ranchshim::shim
