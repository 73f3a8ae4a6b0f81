// The record of which of its container's volumes a tenant uses. It lies beside the identity record, since an
// older release would drop from that whatever it does not know.
#pragma once

#include "sys/directory.h"
#include "tenants/rootfs/mount_plan.h"

namespace ranchshim::tenants {

inline constexpr const char* volume_choices_file = "volumes.json";

// Empty where it is missing or out of the caller's reach. Refuses a damaged one.
VolumeChoices read_volume_choices(const sys::Path& data_dir);
// `state_dir` is the data directory's .ranchshim, locked. An empty or unchanged record is not written.
void save_volume_choices(const sys::Dir& state_dir, const VolumeChoices& choices);

}  // namespace ranchshim::tenants
