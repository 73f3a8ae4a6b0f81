// Says why a run ended, and what to do about it.
#pragma once

#include <optional>
#include <vector>

#include "cgroups/limits.h"
#include "cgroups/usage.h"
#include "shim/state/status.h"
#include "sys/process.h"
#include "tenants/storage/run_logs.h"

namespace ranchshim::shim {

// Why the launcher asked a workload to end.
struct Reason {
  Cause cause;
  std::string detail;
  std::string remedy{};
};

struct Evidence {
  sys::ExitStatus status;
  std::optional<Reason> reason;
  std::optional<sys::Duration> killed_after;  // the launcher ran out of patience
  cgroups::Limits limits;
  cgroups::Usage usage;                  // when the workload ended
  std::uint64_t survived_oom_kills = 0;  // those of `usage` that it had outlived
  std::vector<tenants::LogExcerpt> logs;
};

Exit diagnose(const Evidence& evidence);

}  // namespace ranchshim::shim
