// The launcher's life once it holds its tenancy: start the tenant, watch over it, and end it.
#pragma once

#include "shim/launcher/held_reservation.h"

namespace ranchshim::shim {

struct Ending {
  int status;                  // the workload's
  bool was_asked_for = false;  // by a signal or `ranchshim stop`, even if the workload had just failed
};

// Returns once nothing of the run is left.
Ending supervise(const HeldReservation& held, sys::Fd signals);

}  // namespace ranchshim::shim
