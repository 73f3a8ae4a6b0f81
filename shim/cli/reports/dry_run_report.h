// Dry runs, as `check` prints them. The values of `env` are left out, and other secrets are hidden.
#pragma once

#include <span>
#include <string>

#include "tenants/spec/dry_run.h"

namespace ranchshim::shim {

std::string dry_runs_as_json(std::span<const tenants::DryRun> dry_runs);
std::string dry_runs_as_text(std::span<const tenants::DryRun> dry_runs);

}  // namespace ranchshim::shim
