#include "shim/launcher/locked_state.h"

namespace ranchshim::shim {

LockedState lock_and_load_state(const sys::Path& data_dir) {
  auto locked = tenants::DataDir::lock_existing(data_dir);
  if (locked) {
    locked->require_whole();
  }
  return {std::move(locked), tenants::load_stored_state(data_dir)};
}

}  // namespace ranchshim::shim
