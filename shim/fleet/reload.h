// One reading of the tenant files, in a worker process, so that a hung mount holds up nothing else.
#pragma once

#include <functional>
#include <optional>

#include "shim/fleet/desired_state.h"
#include "shim/runtime/worker_process.h"

namespace ranchshim::shim {

using DesiredStateReader = std::function<DesiredState(const tenants::FileListener&)>;

class Reload {
 public:
  // A time-out comes as one of the state's errors. It may destroy the reload.
  using Completion = std::function<void(DesiredState)>;

  Reload(sys::Loop& loop, const DesiredStateReader& read, Completion on_done);
  Reload(const Reload&) = delete;
  Reload& operator=(const Reload&) = delete;

 private:
  void read_progress();
  void await(const sys::Path& file);
  void fail(const sys::Error& error);
  void finish(DesiredState desired);

  sys::Loop& loop_;
  Completion on_done_;
  sys::Fd result_;  // a file in memory, since the state can be larger than a packet
  std::pair<sys::Channel, sys::Channel> progress_ = sys::Channel::pair();
  sys::Watch progress_watch_;
  WorkerProcess worker_;
  std::optional<sys::Timer> deadline_;
};

}  // namespace ranchshim::shim
