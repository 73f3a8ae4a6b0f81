#include "tenants/distro/reset_guard.h"

#include <unistd.h>

#include "tenants/distro/adoption.h"
#include "tenants/distro/volume.h"

namespace ranchshim::tenants {

ResetGuard::ResetGuard(const DataDir& data_dir, EtcdReset reset, Listener listener)
    : data_dir_(data_dir), reset_(std::move(reset)), listener_(std::move(listener)) {
  try {
    is_marked_ = data_dir_.state_dir().stat(resetting_mark).has_value();
    if (is_marked_) {
      remove_flag();
      release();
    }
    if (reset_.is_planned && !find_flag()) {
      // Durable, since the node may go down with the run.
      data_dir_.state_dir().replace(resetting_mark, "", 0600, sys::Durability::synced);
      is_marked_ = true;
    }
  } catch (const sys::Error& error) {
    listener_.warn(error);
  }
}

ResetGuard::~ResetGuard() {
  try {
    if (is_marked_) {
      remove_flag();
      release();
    }
  } catch (const sys::Error& error) {
    listener_.warn(error);
  }
}

void ResetGuard::release() noexcept {
  if (std::exchange(is_marked_, false)) {
    ::unlinkat(data_dir_.state_dir().fd(), resetting_mark, 0);
  }
}

std::optional<sys::Path> ResetGuard::find_flag() const {
  return read_datastore(reset_.places, reset_.rules, data_dir_.root().path()).reset_flag;
}

void ResetGuard::remove_flag() const {
  if (const auto flag = find_flag()) {
    const sys::Dir folder =
        data_dir_.root().subdir(flag->parent_path().lexically_relative(data_dir_.root().path()));
    folder.remove_tree(flag->filename());
    folder.sync();
    listener_.inform("removed the reset-flag of a cluster reset that was cut short");
  }
}

}  // namespace ranchshim::tenants
