// Removes the tracked flows of a run that has ended. One that lived on would be sent to an address that
// nobody has.
#pragma once

#include <optional>

#include "netns/address.h"
#include "netns/kernel/conntrack_worker.h"

namespace ranchshim::netns {

// It goes by the address, so whoever uses that next must wait for it, or lose flows of their own.
class FlowCleanup {
 public:
  FlowCleanup() = default;
  FlowCleanup(const FlowCleanup&) = delete;
  FlowCleanup& operator=(const FlowCleanup&) = delete;
  ~FlowCleanup() { wait(); }

  // Returns at once. It takes the place of a cleanup that is still under way.
  void start(Address address) noexcept;
  // Blocks. Any copy of the launcher may call it.
  void wait() const noexcept;
  // Frees what a finished cleanup still holds.
  void reap() noexcept { worker_.reset(); }

 private:
  std::optional<ConntrackWorker> worker_;
};

}  // namespace ranchshim::netns
