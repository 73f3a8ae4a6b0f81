// The files that are made at build time from the program's own declarations, so that none goes stale.
#pragma once

#include <string>

namespace ranchshim::deploy {

std::string man_page();
std::string bash_completion();
std::string zsh_completion();
std::string json_schema();

}  // namespace ranchshim::deploy
