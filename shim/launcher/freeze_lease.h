// Keeps a tenant frozen while a backup finishes its copy of the datastore, and never for long.
#pragma once

#include <chrono>
#include <optional>

#include "cgroups/tree.h"
#include "sys/channel.h"
#include "sys/events.h"

namespace ranchshim::shim {

class FreezeLease {
 public:
  // It takes `caller` unless it throws. `on_over` must destroy the lease, which lets the tenant go on.
  FreezeLease(sys::Loop& loop, const cgroups::Tree& tree, sys::Channel& caller, sys::Callback on_over);
  FreezeLease(const FreezeLease&) = delete;
  FreezeLease& operator=(const FreezeLease&) = delete;
  ~FreezeLease();

 private:
  void grant_once_frozen();
  void end();

  sys::Loop& loop_;
  const cgroups::Tree& tree_;
  sys::Callback on_over_;
  std::chrono::steady_clock::time_point since_ = std::chrono::steady_clock::now();
  std::optional<sys::Channel> caller_;
  std::optional<sys::Watch> watch_;
  std::optional<sys::Timer> next_look_;
  sys::Timer deadline_;
};

}  // namespace ranchshim::shim
