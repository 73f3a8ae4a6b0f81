// A tenant's runtime entry while `up` waits to replace its launcher. Through it `list` shows the back-off,
// and `stop` reaches `up`.
#pragma once

#include <optional>
#include <vector>

#include "shim/launcher/control.h"
#include "tenants/state/runtime_entry.h"

namespace ranchshim::shim {

class BackoffEntry {
 public:
  // `claims` is shown where no launcher has left a status. `on_stop` must destroy the entry, which is what
  // the caller of `stop` waits for.
  BackoffEntry(sys::Loop& loop, tenants::Status claims, tenants::Wait reason, sys::Callback on_stop);
  BackoffEntry(const BackoffEntry&) = delete;
  BackoffEntry& operator=(const BackoffEntry&) = delete;

 private:
  void keep_held();
  void hold(tenants::Status status);
  void serve(const Delivery& request, sys::Channel& caller);

  sys::Loop& loop_;
  tenants::Status claims_;
  tenants::Wait reason_;
  sys::Callback on_stop_;
  std::vector<sys::Channel> callers_;  // declared before the entry, so that they outlast it
  std::optional<tenants::RuntimeEntry> entry_;
  std::optional<ControlServer> control_;
  std::optional<sys::Timer> next_look_;
  std::optional<sys::Timer> stop_;
};

}  // namespace ranchshim::shim
