// Plans, as `check` prints them. The values of `env` are left out: they may be secrets.
#pragma once

#include <span>
#include <string>

#include "tenants/spec/plan.h"

namespace ranchshim::shim {

std::string plans_as_json(std::span<const tenants::Plan> plans);
std::string plans_as_text(std::span<const tenants::Plan> plans);

}  // namespace ranchshim::shim
