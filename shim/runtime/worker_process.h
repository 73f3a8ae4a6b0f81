// Work done in a copy of the launcher. It may block, and be killed for it, and the memory that it needs
// goes with it: the launcher stays small and never waits.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "sys/channel.h"
#include "sys/events.h"
#include "sys/process.h"

namespace ranchshim::shim {

class WorkerProcess {
 public:
  // Gets what the work returned, or the error that it threw. It may destroy the worker.
  using Completion = std::function<void(const std::string& result, const std::optional<sys::Error>& error)>;

  // The copy keeps no descriptor of the launcher's but the standard three, and those that run() hands it.
  using Work = std::function<std::string(std::span<const sys::Fd> fds)>;

  WorkerProcess(sys::Loop& loop, const Work& work);

  // Has the work done once more, by the same process. Not while it is busy.
  void run(std::span<const int> fds, Completion on_done);
  // It stays so for good if its process is killed.
  [[nodiscard]] bool is_busy() const { return is_busy_; }

 private:
  WorkerProcess(sys::Loop& loop, const Work& work, std::pair<sys::Channel, sys::Channel> ends);

  sys::Loop& loop_;
  sys::Channel channel_;
  sys::Child child_;
  std::optional<sys::Watch> watch_;
  bool is_busy_ = false;
};

}  // namespace ranchshim::shim
