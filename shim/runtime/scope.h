// Getting a cgroup of our own from systemd, for a launcher started from a login shell.
#pragma once

#include <string_view>

namespace ranchshim::shim {

// Runs this very command line again, in this process, inside a new delegated scope; or throws.
// Call it where cgroups::Home::needs_scope(), before anything is claimed.
[[noreturn]] void reexec_in_scope(std::string_view name);

}  // namespace ranchshim::shim
