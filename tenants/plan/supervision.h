// How a tenant is watched, restarted and queued, with every default settled.
#pragma once

#include <vector>

#include "tenants/config/supervision.h"

namespace ranchshim::tenants {

struct Plan;
struct Surroundings;

struct HealthPlan {
  std::vector<Check> checks;  // all must pass; with none, a tenant is ready once started
  sys::Duration period{};
  sys::Duration timeout{};
  std::uint32_t failures = 0;
};

struct GatePlan {
  sys::Path dir;
  std::uint32_t slots = 0;
  sys::Duration spacing{};
  sys::Duration hold{};
};

struct SupervisionPlan {
  HealthPlan health;
  Restart restart = Restart::never;
  GatePlan gate;
};

// For a plan that has its profile's settings.
void plan_supervision(Plan& plan, const Surroundings& here);

}  // namespace ranchshim::tenants
