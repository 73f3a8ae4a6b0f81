// Reads symlinks the way a tenant does, without letting the kernel follow any on our side.
#pragma once

#include "sys/directory.h"

namespace ranchshim::tenants {

// Where `path` leads for a tenant that sees `top` at `seen_at`. Both paths and the result are the
// tenant's. Names that are missing or outside `top` are taken as they stand. Throws on a loop.
sys::Path resolve_as_tenant(const sys::Dir& top, const sys::Path& seen_at, const sys::Path& path);

}  // namespace ranchshim::tenants
