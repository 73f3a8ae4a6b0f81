// Work done in a short-lived copy of the launcher. It may block, and be killed for it, and the memory
// that it needs goes with it: the launcher stays small and never waits.
#pragma once

#include <optional>
#include <string>

#include "shim/events.h"
#include "sys/channel.h"
#include "sys/process.h"

namespace ranchshim::shim {

class Errand {
 public:
  // Gets what the work returned, or the error that it threw. It may destroy the errand.
  using Completion = std::function<void(const std::string& result, const std::optional<sys::Error>& error)>;

  // `work` keeps no descriptor of the launcher's but the standard three and `kept_fd`.
  Errand(Loop& loop, int kept_fd, const std::function<std::string()>& work, Completion on_done);

 private:
  Errand(Loop& loop, int kept_fd, const std::function<std::string()>& work, Completion on_done,
         std::pair<sys::Channel, sys::Channel> ends);

  sys::Channel channel_;
  sys::Child child_;
  std::optional<Watch> watch_;
};

}  // namespace ranchshim::shim
