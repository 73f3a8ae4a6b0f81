// Every command, with its options and its help.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace ranchshim::shim {

using Words = std::vector<std::string>;
// Runs a parsed command, given the words after "--".
using Action = std::function<int(const Words&)>;

struct Command {
  const char* name;
  const char* summary;
  const char* examples;
  Action (*declare)(CLI::App&);
  bool takes_command = false;  // as "-- COMMAND..."
  // Such a command exits with that one's status, so its own failures are 125.
  bool runs_a_workload = false;
};

std::span<const Command> all_commands();

}  // namespace ranchshim::shim
