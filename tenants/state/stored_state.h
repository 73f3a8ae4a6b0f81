// What a tenant brings from its earlier launches.
#pragma once

#include <optional>

#include "tenants/rootfs/mount_plan.h"
#include "tenants/state/identity.h"

namespace ranchshim::tenants {

struct StoredState {
  sys::Path data_dir;                // free of symlinks
  std::optional<Identity> record{};  // nothing: this is a first start
  VolumeChoices volume_choices{};
};

// Takes no lock. A record that the caller may not read counts as none, and a damaged one is refused.
StoredState load_stored_state(const sys::Path& data_dir);

}  // namespace ranchshim::tenants
