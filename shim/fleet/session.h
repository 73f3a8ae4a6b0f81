// The life of `up`: turns signals into orders for its launchers, and shows how that is doing.
#pragma once

#include <string_view>

#include "shim/fleet/desired_state.h"
#include "shim/fleet/launcher_process.h"
#include "shim/fleet/reload.h"

namespace ranchshim::shim {

// Those that a session reads from its descriptor.
std::vector<int> session_signals();

// Whether the desired state can be used. If not, logs its errors and then the consequence.
bool accept(const DesiredState& desired, std::string_view consequence);

// Until all tenants have stopped or failed. `read` gives the desired state of each reload. Returns the exit
// status.
int run_session(DesiredState desired, DesiredStateReader read, LauncherSettings settings, sys::Fd signals);

}  // namespace ranchshim::shim
