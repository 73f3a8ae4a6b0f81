// Finds out whether containerd can keep a tenant's snapshots, by mounting an overlay as it would. The name of
// a filesystem does not tell: that depends on how it was made, on the kernel, and with FUSE on the server.
#pragma once

#include <optional>

#include "sys/error.h"
#include "sys/path.h"

namespace ranchshim::shim::doctor {

// What is wrong, with the remedy. Throws where the trial cannot be made, as on a full volume. It needs root,
// makes the kernel load its overlay module, and removes the one folder that it makes.
std::optional<sys::Error> try_overlay_snapshots(const sys::Path& folder);

}  // namespace ranchshim::shim::doctor
