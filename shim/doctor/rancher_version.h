// Which Rancher a tenant runs, where its image says.
#pragma once

#include <compare>
#include <optional>

#include "tenants/plan/plan.h"

namespace ranchshim::shim::doctor {

struct RancherVersion {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned patch = 0;
  auto operator<=>(const RancherVersion&) const = default;
};

// From CATTLE_SERVER_VERSION, such as v2.5.8 or v2.9-head. Nothing for another profile or a build
// without a number.
std::optional<RancherVersion> rancher_version(const tenants::Plan& plan);

}  // namespace ranchshim::shim::doctor
