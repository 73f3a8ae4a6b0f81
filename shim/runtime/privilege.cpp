#include "shim/runtime/privilege.h"

#include <linux/capability.h>
#include <unistd.h>

#include "sys/capabilities.h"
#include "sys/error.h"

namespace ranchshim::shim {

void require_privilege() {
  constexpr const char* hint =
      "run it with sudo, or in a privileged container (docker run --privileged; securityContext.privileged: "
      "true)";
  if (::geteuid() != 0) {
    throw sys::Error("cannot make namespaces: ranchshim is not running as root", hint, EPERM);
  }
  for (const auto needed : {sys::Capability{CAP_SYS_ADMIN}, sys::Capability{CAP_NET_ADMIN}}) {
    if (!sys::has_capability(needed)) {
      throw sys::Error(fmt::format("cannot make namespaces: ranchshim lacks {}", to_string(needed)), hint,
                       EPERM);
    }
  }
}

}  // namespace ranchshim::shim
