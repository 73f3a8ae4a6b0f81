// How long to wait before a restart, and whether the restarts amount to a crash loop.
#pragma once

#include <cstdint>
#include <random>

#include "sys/units.h"

namespace ranchshim::shim {

class Backoff {
 public:
  Backoff(sys::Duration longest, std::uint32_t seed, sys::Duration first = std::chrono::seconds(1))
      : first_(first), longest_(longest), random_(seed) {}

  // Takes note of a run that has ended after being ready for so long, and returns the pause before the next.
  sys::Duration after_run(sys::Duration was_ready_for);
  // For a run that was stopped for a backup: that is no crash, and a crash loop that it had left stays over.
  void after_hold(sys::Duration was_ready_for);
  void set_longest(sys::Duration longest) { longest_ = longest; }
  // Starts the count anew.
  void reset();
  // `ready_for` is that of the present run: zero unless it is ready.
  [[nodiscard]] bool in_crash_loop(sys::Duration ready_for) const;

 private:
  sys::Duration first_;
  sys::Duration longest_;
  std::minstd_rand random_;
  std::uint32_t short_runs_ = 0;  // in a row
  sys::Duration longest_short_run_{};
};

}  // namespace ranchshim::shim
