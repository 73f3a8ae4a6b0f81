#include "shim/launcher/drift_watch.h"

#include "shim/runtime/log.h"
#include "sys/files.h"
#include "sys/process.h"

namespace ranchshim::shim {
namespace {

// An `rm -rf` gets to finish, and a busy directory costs little.
constexpr std::chrono::seconds settling_pause{1};
constexpr std::chrono::seconds polling_period{5};
// The launch goes first.
constexpr std::chrono::milliseconds first_look{100};

}  // namespace

DriftWatch::DriftWatch(sys::Loop& loop, const HeldReservation& held, sys::Path gate, sys::Callback on_change)
    : loop_(loop), held_(held), gate_(std::move(gate)), on_change_(std::move(on_change)) {
  const tenants::MountPlan& storage = held.reservation().storage;
  storage_.add_ancestors(storage.data_dir);
  // The kernel tells init of a mount point that is deleted, but not of one that is renamed.
  for (const tenants::Mount& cover : storage.covers) {
    if (cover.has_source()) {
      storage_.add_ancestors(cover.target);
    }
  }
  next_look_.emplace(loop_, first_look, [this] { look(); });
}

void DriftWatch::listen() {
  watch_.emplace(loop_, notifications_.get(), [this] {
    watch_.reset();
    next_look_.emplace(loop_, settling_pause, [this] { look(); });
  });
}

void DriftWatch::arm() {
  constexpr auto contents = sys::DirectoryWatch::Changes::names_and_contents;
  node_files_ = {};
  node_files_.add_ancestors(held_.entry().status_path());
  node_files_.add_ancestors(gate_);
  node_files_.add_ancestors(tenants::resolv_conf_path, contents);
  node_files_.add_ancestors(sys::real_path(tenants::resolv_conf_path), contents);
  if (const bool storage_is_armed = storage_.arm(); !node_files_.arm() || !storage_is_armed) {
    next_look_.emplace(loop_, polling_period, [this] { look(); });
  }
}

void DriftWatch::look() try {
  while (sys::read_signal(notifications_.get())) {
  }
  // First, so that no change falls between the look and the watch.
  listen();
  arm();
  on_change_();
  last_failure_.clear();
} catch (const sys::Error& error) {
  if (std::exchange(last_failure_, error.what()) != error.what()) {
    log::warn(error);
  }
  next_look_.emplace(loop_, polling_period, [this] { look(); });
}

sys::Path DriftWatch::locate_state_dir() const {
  return sys::link_target(fmt::format("/proc/self/fd/{}", held_.data_dir().state_dir().fd())).value_or("");
}

std::optional<sys::Error> DriftWatch::find_moved_data() const {
  const sys::Path now = locate_state_dir();
  if (now == state_dir_) {
    return std::nullopt;
  }
  const sys::Path& data_dir = held_.reservation().storage.data_dir;
  // The kernel marks a deleted one by changing its last name.
  if (now.filename() != state_dir_.filename()) {
    return sys::Error(fmt::format("its data directory {} was deleted while in use", data_dir),
                      "stop the tenant, and restore it from a backup");
  }
  return sys::Error(
      fmt::format("its data directory {} was moved to {} while in use, and the tenant still writes there",
                  data_dir, now.parent_path()),
      "move it back; or stop the tenant, and set storage.data_dir to the new place");
}

}  // namespace ranchshim::shim
