// Removes the reset-flag that a run leaves when its cluster reset is cut short, since that flag would fail
// every later reset. A mark in the data directory does the same for a launcher that is killed.
#pragma once

#include "shim/launcher/held_reservation.h"

namespace ranchshim::shim {

// It must outlive the run's processes. A flag that no run of this tenant's left is not touched. A full or
// read-only volume costs only a warning.
class ResetGuard {
 public:
  explicit ResetGuard(const HeldReservation& held);
  ResetGuard(const ResetGuard&) = delete;
  ResetGuard& operator=(const ResetGuard&) = delete;
  ~ResetGuard();

  // For a run that has passed its checks, or has ended well by itself: its reset is over.
  void release() noexcept;

 private:
  void remove_flag() const;

  const tenants::Plan& plan_;
  const tenants::DataDir& data_dir_;
  bool is_marked_ = false;
};

}  // namespace ranchshim::shim
