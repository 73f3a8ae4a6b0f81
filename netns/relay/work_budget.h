// Bounds the rate of work that a tenant can cause in its launcher, outside its own CPU limit.
#pragma once

#include <algorithm>
#include <chrono>

#include "sys/units.h"

namespace ranchshim::netns {

class WorkBudget {
 public:
  WorkBudget(unsigned steps_per_second, unsigned burst)
      : step_(std::chrono::nanoseconds(std::chrono::seconds(1)) / steps_per_second), burst_(step_ * burst) {}

  // Takes note of work that is done, and gives the pause before the next. Each pause is long enough for many
  // steps, since waking up costs as much as one does.
  sys::Duration spend(std::size_t steps,
                      std::chrono::steady_clock::time_point now = std::chrono::steady_clock::now()) {
    paid_until_ = std::max(paid_until_, now - burst_) + step_ * static_cast<std::int64_t>(steps);
    return paid_until_ <= now ? sys::Duration{}
                              : std::chrono::ceil<sys::Duration>(paid_until_ - now) + sys::Duration(20);
  }

 private:
  std::chrono::nanoseconds step_;
  std::chrono::nanoseconds burst_;
  std::chrono::steady_clock::time_point paid_until_ = std::chrono::steady_clock::time_point::min();
};

}  // namespace ranchshim::netns
