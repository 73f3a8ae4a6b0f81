// Keeps .ranchshim on a volume beneath /var/lib/rancher, for a container whose /var/lib/rancher itself ends
// with it. A bind mount shows the folder at its usual path, so nothing else needs to know.
#pragma once

#include "sys/directory.h"

namespace ranchshim::tenants {

bool is_state_bound(const sys::Path& volume);
// Makes the folder where it is missing. The mount lasts as long as the container.
void bind_state(const sys::Path& volume);
// For a tenant whose .ranchshim, `state_dir`, is still in the container. The copy appears whole or not at
// all.
void copy_state(const sys::Dir& state_dir, const sys::Path& volume);

}  // namespace ranchshim::tenants
