// Ends what a workload has left behind, but for its pods and their shims.
#pragma once

#include <sys/types.h>
#include <chrono>
#include <vector>

#include "tenants/distro/specify.h"

namespace ranchshim::shim {

// That is its process group, the groups that an init such as tini has made in its session, and its
// containerd.
class WorkloadRemains {
 public:
  // Sends them TERM.
  WorkloadRemains(pid_t session, const tenants::ContainerRuntime& runtime);

  // Sends KILL to those that have had their time.
  [[nodiscard]] bool are_gone() const;

 private:
  [[nodiscard]] std::vector<pid_t> find() const;

  pid_t session_;
  const tenants::ContainerRuntime& runtime_;
  std::chrono::steady_clock::time_point kill_at_;
};

}  // namespace ranchshim::shim
