// Starting a program as a child of init. The workload and `exec` commands alike start here.
#pragma once

#include <sys/types.h>

#include <array>
#include <optional>

#include "tenants/rootfs/workload.h"

namespace ranchshim::shim {

using Streams = std::array<int, 3>;

// Returns once the program runs, in a session of its own, or throws why it could not. It gets `streams`, or
// ours, as 0 to 2 and no other descriptor. A terminal among `streams` becomes its controlling one.
pid_t spawn(const tenants::Workload& program, const std::optional<Streams>& streams);

}  // namespace ranchshim::shim
