// Samples a running tenant's load, and remembers the last minute of it.
#pragma once

#include <optional>

#include "shim/launcher/load/bottleneck.h"
#include "shim/sandbox/sandbox.h"

namespace ranchshim::shim {

class LoadWatch {
 public:
  // Gets the working set of each sample, and any thrash that it shows.
  using Listener = std::function<void(sys::Bytes working_set, const std::optional<Thrash>& thrash)>;

  LoadWatch(sys::Loop& loop, const Sandbox& sandbox, const cgroups::Home& home, Listener listener);

  // Besides the regular ones.
  void sample();
  // Samples come less often from here on.
  void note_ready() { ready_at_ = std::chrono::steady_clock::now(); }
  // No more regular samples.
  void end() { timer_.reset(); }
  [[nodiscard]] std::vector<Bottleneck> bottlenecks() const;

 private:
  void sample_regularly();
  [[nodiscard]] Thrash locate(sys::Bytes rate) const;

  sys::Loop& loop_;
  const Sandbox& sandbox_;
  const cgroups::Home& home_;
  Listener listener_;
  LoadHistory history_;
  std::optional<Thrash> last_thrash_;
  std::chrono::steady_clock::time_point last_thrash_at_;
  std::optional<std::chrono::steady_clock::time_point> ready_at_;
  std::optional<sys::Timer> timer_;
};

}  // namespace ranchshim::shim
