// The launcher's side of a backup's hold. It lasts until the backup hangs up or falls silent.
#pragma once

#include <optional>

#include "sys/channel.h"
#include "sys/events.h"

namespace ranchshim::shim {

class HoldLease {
 public:
  // `on_over` may destroy the lease.
  HoldLease(sys::Loop& loop, sys::Channel caller, sys::Duration longest_silence, sys::Callback on_over);

  [[nodiscard]] const sys::Channel& caller() const { return caller_; }
  [[nodiscard]] bool is_granted() const { return is_granted_; }
  // Tells the backup that no process of the tenant is left.
  void grant();

 private:
  void renew();
  void end();

  sys::Loop& loop_;
  sys::Channel caller_;
  sys::Duration longest_silence_;
  sys::Callback on_over_;
  sys::Watch watch_;
  std::optional<sys::Timer> deadline_;
  bool is_granted_ = false;
};

}  // namespace ranchshim::shim
