// Both steps of a launch with nothing claimed: what `check` prints, and what `doctor` and a preflight
// examine.
#pragma once

#include "tenants/spec/policy.h"
#include "tenants/spec/run_spec.h"

namespace ranchshim::tenants {

struct DryRun {
  Config config;
  Reservation reservation;
  Policy policy;
  // For the version that last ran: only a start can ask for the present one.
  RunSpec spec;
};

// With no `home`, it goes by the tenant file's limits alone.
DryRun dry_run(Config config, const Host& host, const StoredState& stored,
               const cgroups::Home* home = nullptr);

}  // namespace ranchshim::tenants
