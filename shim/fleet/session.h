// The life of `up`: turns signals into orders for its launchers, and shows how that is doing.
#pragma once

#include <functional>
#include <string_view>

#include "shim/fleet/desired_state.h"
#include "shim/fleet/launcher_process.h"

namespace ranchshim::shim {

// Whether the desired state can be used. If not, logs its errors and then the consequence.
bool accept(const DesiredState& desired, std::string_view consequence);

// Until all tenants have stopped or failed. `read` gives the desired state of each reload. Returns the exit
// status.
int run_session(DesiredState desired, std::function<DesiredState()> read, LauncherSettings settings,
                sys::Fd signals);

}  // namespace ranchshim::shim
