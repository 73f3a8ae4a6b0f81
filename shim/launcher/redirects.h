// Warns of a Rancher's redirect that misses its own https port. Where it would reach another tenant,
// whichever of the two starts later names the other.
#pragma once

#include <vector>

#include "netns/claims/claims.h"
#include "tenants/spec/reservation.h"

namespace ranchshim::shim {

// Later launchers learn of this tenant's redirects for as long as the result is kept.
[[nodiscard]] std::vector<sys::Fd> announce_redirects(const tenants::Reservation& reservation,
                                                      const netns::Claims& claims);

}  // namespace ranchshim::shim
