// Wakes a supervisor when a tenant may have run out of memory, so that it need not poll the counters.
#pragma once

#include "cgroups/claim.h"
#include "sys/fd.h"

namespace ranchshim::cgroups {

// v1: an eventfd that counts how often the cgroup, or any above it, runs out of memory.
sys::Fd open_oom_event(const sys::Dir& cgroup);

class OomNotifier {
 public:
  // With no claim, for want of the memory controller, it never rings.
  explicit OomNotifier(const Claim* memory);

  // Readable from a ring until silence().
  [[nodiscard]] int fd() const { return notifier_.get(); }
  void silence() const;

 private:
  sys::Fd notifier_;
  sys::Fd source_;
};

}  // namespace ranchshim::cgroups
