// Says why a run ended.
#pragma once

#include <optional>

#include "cgroups/usage.h"
#include "shim/state/status.h"
#include "sys/process.h"

namespace ranchshim::shim {

struct Evidence {
  sys::ExitStatus status;
  cgroups::Usage usage;
  bool was_stopped = false;                   // the launcher asked it to end
  std::optional<sys::Duration> killed_after;  // and ran out of patience
};

Exit diagnose(const Evidence& evidence);

}  // namespace ranchshim::shim
