// A launcher once it holds its reservation: the supervisor, and the commands and changes on the node that
// reach it from outside.
#pragma once

#include "shim/launcher/config_source.h"
#include "shim/launcher/held_reservation.h"
#include "shim/launcher/lifecycle.h"
#include "sys/events.h"
#include "tenants/spec/host.h"

namespace ranchshim::shim {

// `config` is what `source` gives. Returns once nothing of the tenant runs.
Ending run_launcher(sys::Loop& loop, ConfigSource source, const tenants::Config& config,
                    const tenants::Host& host, HeldReservation& held, sys::Fd signals);

}  // namespace ranchshim::shim
