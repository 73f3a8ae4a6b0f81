// Whether a node has the memory for one more tenant.
#pragma once

#include <optional>
#include <span>

#include "cgroups/load.h"
#include "shim/launcher/gate/gate_tenants.h"
#include "tenants/spec/memory_need.h"
#include "tenants/state/status.h"

namespace ranchshim::shim {

struct NodeMemory {
  sys::Bytes available{};                      // MemAvailable
  std::vector<cgroups::MemoryLimit> limits{};  // at and above the launcher's cgroup
};

// /proc/meminfo's MemAvailable.
sys::Bytes available_memory();

// Nothing where there is room. A limit counts only where another tenant is under it too: no waiting would
// bring room under any other.
std::optional<tenants::Wait> find_shortage(const tenants::MemoryNeed& need, const NodeMemory& node,
                                           std::span<const GateTenant> others);

// "1126 MiB"
std::string in_mebibytes(sys::Bytes bytes);

}  // namespace ranchshim::shim
