// What Rancher, k3s and RKE2 start without, so that a backup can leave it out. Paths are relative to the
// data directory.
#pragma once

#include "sys/directory.h"

namespace ranchshim::tenants {

// containerd's store, the lists of archives that were imported into it, logs, and the programs that k3s
// extracts.
bool is_rebuilt_by_distro(const sys::Path& relative);

// In some containers .ranchshim is kept on the volume of k3s or RKE2, and so is in sight a second time.
bool is_second_state_dir(const sys::Path& relative);

// An earlier release's backup has those lists, though it has none of the images in them.
void drop_image_import_caches(const sys::Dir& tree);

}  // namespace ranchshim::tenants
