#include "shim/launcher/locked_state.h"

#include <poll.h>
#include "shim/runtime/log.h"
#include "sys/process.h"

namespace ranchshim::shim {

namespace {

// False where a signal has ended the wait. They are caught, since a PID 1 would otherwise lose them.
bool wait_for_backup(const sys::Path& data_dir) {
  log::info("waiting for a backup of {} to end", data_dir);
  const sys::Fd signals = sys::catch_signals({SIGINT, SIGTERM});
  while (tenants::DataDir::find_lock(data_dir) == tenants::DataDir::Term::brief) {
    if (pollfd watched{signals.get(), POLLIN, 0}; ::poll(&watched, 1, 100) > 0) {
      return false;
    }
  }
  return true;
}

}  // namespace

std::optional<LockedState> lock_and_load_state(const sys::Path& data_dir) {
  std::optional<tenants::DataDir> locked;
  while (true) {
    try {
      locked = tenants::DataDir::lock_existing(data_dir);
      break;
    } catch (const sys::Error& error) {
      if (error.code() != EAGAIN) {
        throw;
      }
    }
    if (!wait_for_backup(data_dir)) {
      return std::nullopt;
    }
  }
  if (locked) {
    locked->require_whole();
  }
  return LockedState{std::move(locked), tenants::load_stored_state(data_dir)};
}

}  // namespace ranchshim::shim
