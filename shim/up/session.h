// The life of `up`: turns signals into orders for the crew, and shows how that is doing.
#pragma once

#include <functional>
#include <string_view>

#include "shim/up/launcher.h"
#include "shim/up/roster.h"

namespace ranchshim::shim {

// Whether the roster can be used. If not, logs its errors and then the consequence.
bool accept(const Roster& roster, std::string_view consequence);

// Until all tenants have stopped or failed. `read` gives the roster of each reload. Returns the exit status.
int run_session(Roster roster, std::function<Roster()> read, LauncherSettings settings, sys::Fd signals);

}  // namespace ranchshim::shim
