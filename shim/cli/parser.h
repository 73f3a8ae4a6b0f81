// The command line: its grammar, its help, and the edge where errors become exit statuses.
#pragma once

#include <string>
#include <vector>

namespace ranchshim::shim {

int run_command_line(std::vector<std::string> arguments);

}  // namespace ranchshim::shim
