// Removes the reset-flag that a run leaves when its cluster reset is cut short, since that flag would fail
// every later reset. A mark in the data directory does the same for a launcher that is killed.
#pragma once

#include <functional>

#include "tenants/distro/etcd_rules.h"
#include "tenants/state/data_dir.h"

namespace ranchshim::tenants {

struct EtcdReset {
  Profile places{};
  EtcdRules rules{};
  bool is_planned = false;  // for this run, by Rancher's habit or at the user's word
};

// It must outlive the run's processes. A flag that no run of this tenant's left is not touched. A full or
// read-only volume costs only a warning.
class ResetGuard {
 public:
  struct Listener {
    std::function<void(std::string_view)> inform;
    std::function<void(const sys::Error&)> warn;
  };

  ResetGuard(const DataDir& data_dir, EtcdReset reset, Listener listener);
  ResetGuard(const ResetGuard&) = delete;
  ResetGuard& operator=(const ResetGuard&) = delete;
  ~ResetGuard();

  // For a run that has passed its checks, or has ended well by itself: its reset is over.
  void release() noexcept;

 private:
  [[nodiscard]] std::optional<sys::Path> find_flag() const;
  void remove_flag() const;

  const DataDir& data_dir_;
  EtcdReset reset_;
  Listener listener_;
  bool is_marked_ = false;
};

}  // namespace ranchshim::tenants
