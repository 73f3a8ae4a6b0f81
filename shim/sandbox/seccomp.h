// The deny-list: system calls that change the whole machine, and that no Kubernetes node needs.
#pragma once

namespace ranchshim::shim {

// From here on they fail with EPERM, in this process and all its descendants. It takes CAP_SYS_ADMIN.
void deny_host_wide_calls();

}  // namespace ranchshim::shim
