// Bounded polling, for what the kernel does in its own time and tells nobody about.
#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace ranchshim::sys {

class Retry {
 public:
  explicit Retry(std::chrono::microseconds limit)
      : deadline_(std::chrono::steady_clock::now() + limit),
        longest_pause_(std::min(limit / 50, std::chrono::microseconds(20'000))) {}

  // Sleeps, a little longer each time. False once the time is up.
  bool wait() {
    if (std::chrono::steady_clock::now() >= deadline_) {
      return false;
    }
    std::this_thread::sleep_for(pause_);
    pause_ = std::min(pause_ * 2, longest_pause_);
    return true;
  }

 private:
  std::chrono::steady_clock::time_point deadline_;
  std::chrono::microseconds longest_pause_;
  std::chrono::microseconds pause_{100};
};

}  // namespace ranchshim::sys
