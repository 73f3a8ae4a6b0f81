// Facts about the machine, and about where on it this process runs.
#pragma once

#include <cstdint>

namespace ranchshim::sys {

// As kubelet and Go count them, whatever limits the caller.
std::uint64_t online_cpus();

// Whether a container runtime started this process: it is PID 1, or the runtime has left its mark.
bool in_container();

// Whether this process has the PID and cgroup namespaces that the kernel started with.
bool in_initial_namespaces();

}  // namespace ranchshim::sys
