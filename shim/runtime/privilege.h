// The privilege that making tenants takes.
#pragma once

namespace ranchshim::shim {

// Throws unless this process can make namespaces.
void require_privilege();

}  // namespace ranchshim::shim
