// Keeps the values of `env` out of the tenant's text that ranchshim repeats.
#pragma once

#include <string>
#include <string_view>

#include "tenants/config/config.h"

namespace ranchshim::tenants {

// With stars in place of each value. Short ones such as "1" and "false" stay: they are in every log anyway.
std::string conceal_values(std::string_view text, const Environment& env);

}  // namespace ranchshim::tenants
