// Counts the OOM kills that a workload has outlived, so that none of them is blamed for a later exit.
#pragma once

#include <optional>

#include "shim/sandbox/sandbox.h"

namespace ranchshim::shim {

class OomWatch {
 public:
  OomWatch(sys::Loop& loop, const Sandbox& sandbox);

  [[nodiscard]] std::uint64_t survived() const { return survived_; }

 private:
  [[nodiscard]] std::uint64_t count_kills() const;
  void listen();
  void wait_out(std::uint64_t kills);

  sys::Loop& loop_;
  const Sandbox& sandbox_;
  cgroups::OomNotifier notifier_;
  std::uint64_t survived_ = 0;
  std::optional<sys::Watch> watch_;
  std::optional<sys::Timer> timer_;
};

}  // namespace ranchshim::shim
