#include "tenants/state/stored_state.h"

#include "sys/error.h"
#include "tenants/state/volume_choices.h"

namespace ranchshim::tenants {

StoredState load_stored_state(const sys::Path& data_dir) {
  StoredState stored{.data_dir = data_dir, .volume_choices = read_volume_choices(data_dir)};
  try {
    stored.record = read_identity(data_dir);
  } catch (const sys::Error& error) {
    if (error.code() != EACCES) {
      throw;
    }
  }
  return stored;
}

}  // namespace ranchshim::tenants
