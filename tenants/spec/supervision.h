// How a tenant is watched, restarted and queued, with every default settled.
#pragma once

#include <vector>

#include "tenants/config/supervision.h"

namespace ranchshim::tenants {

struct Plan;
struct Host;

struct HealthPlan {
  std::vector<Check> checks;        // all must pass; with none, a tenant is ready once started
  std::vector<Check> start_checks;  // these too, until it is ready
  sys::Duration period{};
  sys::Duration timeout{};
  std::uint32_t failures = 0;
};

struct GatePlan {
  sys::Path dir;
  std::uint32_t slots = 0;
  sys::Duration spacing{};
  sys::Duration hold{};
  bool checks_memory = false;
};

struct SupervisionPlan {
  HealthPlan health;
  // Made beside the health checks until they pass or the tenant is ready. Readiness does not wait for them.
  HealthPlan repairs;
  Restart restart = Restart::never;
  // Whether it has failed if it exits unasked, even with 0.
  bool runs_until_stopped = false;
  // systemd takes such an exit for a success, so under it the launcher restarts the tenant itself.
  bool restarts_after_exit_0 = false;
  GatePlan gate;
};

// For a plan that has its profile's settings.
void plan_supervision(Plan& plan, const Host& host);

}  // namespace ranchshim::tenants
