#include "shim/launcher/reset_guard.h"

#include <unistd.h>

#include "shim/runtime/log.h"
#include "tenants/spec/adoption.h"

namespace ranchshim::shim {

ResetGuard::ResetGuard(const HeldReservation& held) : plan_(held.plan()), data_dir_(held.data_dir()) {
  if (!plan_.profile->is_kubernetes()) {
    return;
  }
  try {
    is_marked_ = data_dir_.state_dir().stat(tenants::resetting_mark).has_value();
    if (is_marked_) {
      remove_flag();
      release();
    }
    if (tenants::resets_etcd(plan_) && !tenants::find_reset_flag(plan_)) {
      // Durable, since the node may go down with the run.
      data_dir_.state_dir().replace(tenants::resetting_mark, "", 0600, sys::Durability::synced);
      is_marked_ = true;
    }
  } catch (const sys::Error& error) {
    log::warn(error);
  }
}

ResetGuard::~ResetGuard() {
  try {
    if (is_marked_) {
      remove_flag();
      release();
    }
  } catch (const sys::Error& error) {
    log::warn(error);
  }
}

void ResetGuard::release() noexcept {
  if (std::exchange(is_marked_, false)) {
    ::unlinkat(data_dir_.state_dir().fd(), tenants::resetting_mark, 0);
  }
}

void ResetGuard::remove_flag() const {
  if (const auto flag = tenants::find_reset_flag(plan_)) {
    const sys::Dir folder =
        data_dir_.root().subdir(flag->parent_path().lexically_relative(data_dir_.root().path()));
    folder.remove_tree(flag->filename());
    folder.sync();
    log::info("removed the reset-flag of a cluster reset that was cut short");
  }
}

}  // namespace ranchshim::shim
