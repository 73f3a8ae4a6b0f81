// The tenant's processes, as init's /proc shows them.
#pragma once

#include <sys/types.h>
#include <string>
#include <vector>

namespace ranchshim::shim {

struct ProcessStatus {
  pid_t pid = 0;
  pid_t group = 0;
  pid_t session = 0;
  std::string name{};
  bool is_zombie = false;
  bool is_in_container = false;  // in a PID namespace beneath ours
  bool is_first_in_container = false;
  bool takes_term = false;
};

// All but init.
std::vector<ProcessStatus> other_processes();

}  // namespace ranchshim::shim
