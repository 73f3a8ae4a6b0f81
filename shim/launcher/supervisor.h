// The launcher's life once it holds its reservation: start the tenant, watch over it, and end it.
#pragma once

#include "shim/launcher/held_reservation.h"
#include "shim/launcher/lifecycle.h"

namespace ranchshim::shim {

// Returns once nothing of the run is left.
Ending supervise(sys::Loop& loop, const tenants::Config& config, const tenants::Host& host,
                 HeldReservation& held, sys::Fd signals);

}  // namespace ranchshim::shim
