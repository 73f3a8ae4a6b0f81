// The launcher's life once it holds its tenancy: start the tenant, watch over it, and end it.
#pragma once

#include "shim/launch/tenancy.h"

namespace ranchshim::shim {

// Returns the workload's exit status, once nothing of the run is left.
int supervise(const Tenancy& tenancy, sys::Fd signals);

}  // namespace ranchshim::shim
