// `up` hands a tenant file to a running launcher, which applies it without being replaced.
#pragma once

#include <optional>

#include "shim/fleet/desired_state.h"
#include "shim/fleet/order.h"
#include "sys/events.h"

namespace ranchshim::shim {

class LauncherRequest {
 public:
  // It is called from the loop, and may destroy the request. A launcher that has ended or is too old needs
  // replacing.
  using Completion = std::function<void(const Outcome&)>;

  LauncherRequest(sys::Loop& loop, const DesiredTenant& tenant, Order::Kind kind,
                  std::function<bool()> has_launcher, Completion on_done);

 private:
  void ask();
  void give_up();
  void read_answer();
  void finish(const Outcome& outcome);

  sys::Loop& loop_;
  std::string name_;
  std::string text_;
  Order::Kind kind_;
  std::function<bool()> has_launcher_;
  Completion on_done_;
  std::optional<sys::Channel> launcher_;
  std::optional<sys::Watch> watch_;
  std::optional<sys::Timer> next_try_;
  std::optional<sys::Timer> deadline_;
};

}  // namespace ranchshim::shim
