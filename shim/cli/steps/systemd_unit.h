// The unit ranchshim@NAME, which runs the tenant of /etc/ranchshim/NAME.toml.
#pragma once

#include <string>

#include "shim/cli/steps/launcher_client.h"

namespace ranchshim::shim {

inline constexpr const char* path_of_units = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

// Whether systemd runs here, and has a file for that tenant's unit to read.
bool has_unit(const std::string& name);

// `arguments` go before the unit's name. Throws what systemctl says.
void run_systemctl(std::vector<std::string> arguments, const std::string& name);

// Returns once its launcher has been started.
Outcome start_unit(const std::string& name, const Meanwhile& meanwhile);

}  // namespace ranchshim::shim
