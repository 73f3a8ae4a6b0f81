// The processes that outlive a workload, and whether any of them is still worth waiting for.
#pragma once

#include <sys/types.h>

#include <set>
#include <string_view>

namespace ranchshim::shim {

class Leftovers {
 public:
  // Made before they are sent TERM. A process whose name starts with `unawaited` is known to outlive that.
  explicit Leftovers(std::string_view unawaited);

  [[nodiscard]] bool any_may_end() const;

 private:
  std::string_view unawaited_;
  // The kernel gives the first process of a container no signal that it has no handler for.
  std::set<pid_t> never_signalled_;
};

}  // namespace ranchshim::shim
