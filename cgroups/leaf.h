// On v2 a cgroup that hands controllers to its children may hold no process, so launchers live in a leaf.
#pragma once

#include <sys/types.h>

#include <string_view>
#include <vector>

#include "sys/path.h"

namespace ranchshim::cgroups {

inline constexpr std::string_view launcher_leaf = "ranchshim.launcher";

// The processes in the cgroup itself that run another program than we do. One that is outside our
// PID namespace shows as 0.
std::vector<pid_t> foreign_processes_in(const sys::Path& cgroup);

enum class ForeignProcesses { move, refuse };

// Moves the cgroup's processes to its launcher leaf, and turns its controllers on for its children.
void vacate_and_delegate(const sys::Path& cgroup, ForeignProcesses foreign);
// Throws where vacate_and_delegate() would have to move a process that it may not or cannot.
void require_movable(const sys::Path& cgroup, ForeignProcesses foreign);

}  // namespace ranchshim::cgroups
