// `up` hands a tenant file to a running launcher, which applies it without being replaced.
#pragma once

#include <optional>

#include "shim/fleet/desired_state.h"
#include "shim/fleet/order.h"
#include "sys/events.h"

namespace ranchshim::shim {

class LauncherRequest {
 public:
  // It is called from the loop, and may destroy the request. A launcher that cannot be reached, does not
  // answer or is too old needs replacing.
  using Completion = std::function<void(const Outcome&)>;

  LauncherRequest(sys::Loop& loop, const DesiredTenant& tenant, Order::Kind kind, Completion on_done);

 private:
  void read_answer();
  void finish(const Outcome& outcome);

  std::string name_;
  Completion on_done_;
  std::optional<sys::Channel> launcher_;
  std::optional<sys::Watch> watch_;
  std::optional<sys::Timer> deadline_;
};

}  // namespace ranchshim::shim
