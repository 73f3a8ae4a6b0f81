// Changes the limits of cgroups that have processes and children in them.
#pragma once

#include <span>

#include "cgroups/claim.h"
#include "cgroups/home.h"
#include "cgroups/limits.h"

namespace ranchshim::cgroups {

// Writes what differs, and lifts what `to` no longer has. A failure may leave a part of that done.
void rewrite_limits(const Home& home, std::span<const Claim> claims, const Limits& from, const Limits& to);

}  // namespace ranchshim::cgroups
