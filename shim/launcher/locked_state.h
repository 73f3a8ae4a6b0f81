// A tenant's stored state, under the lock of its data directory.
#pragma once

#include <optional>

#include "tenants/state/data_dir.h"
#include "tenants/state/stored_state.h"

namespace ranchshim::shim {

struct LockedState {
  std::optional<tenants::DataDir> data_dir;  // nothing where ranchshim has never used the directory
  tenants::StoredState stored;
};

// Its one change is to finish a restore that was killed. Refuses a directory that is half removed or
// restored.
// It waits for a backup to end. Nothing where SIGTERM or SIGINT has come meanwhile.
std::optional<LockedState> lock_and_load_state(const sys::Path& data_dir);

}  // namespace ranchshim::shim
