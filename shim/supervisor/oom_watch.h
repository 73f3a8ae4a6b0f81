// Counts the OOM kills that a workload has outlived, so that none of them is blamed for a later exit.
#pragma once

#include <optional>

#include "shim/launch/instance.h"

namespace ranchshim::shim {

class OomWatch {
 public:
  OomWatch(Loop& loop, const Instance& instance);

  [[nodiscard]] std::uint64_t survived() const { return survived_; }

 private:
  void listen();
  void wait_out(std::uint64_t kills);

  Loop& loop_;
  const Instance& instance_;
  cgroups::OomBell bell_;
  std::uint64_t survived_ = 0;
  std::optional<Watch> watch_;
  std::optional<Timer> timer_;
};

}  // namespace ranchshim::shim
