// The life of `up`: turns signals and commands into orders for its launchers, and shows how that is doing.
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

// Gives the desired state of a reload, beside the files that are running.
using FileReader =
    std::function<DesiredState(const tenants::FileListener&, const std::set<tenants::Fingerprints>&)>;

// Until it is told to stop, or every tenant has failed. Returns the exit status.
int run_session(DesiredState desired, FileReader read, LauncherSettings settings, sys::Fd signals);

}  // namespace ranchshim::shim
