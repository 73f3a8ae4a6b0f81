// Says why a run ended, and what to do about it.
#pragma once

#include <optional>
#include <vector>

#include "cgroups/limits.h"
#include "cgroups/usage.h"
#include "shim/launcher/load/bottleneck.h"
#include "sys/process.h"
#include "tenants/distro/signatures.h"
#include "tenants/state/status.h"

namespace ranchshim::shim {

// Why the launcher asked a workload to end.
struct Reason {
  tenants::Cause cause;
  std::string detail;
  std::string remedy{};
  std::string key{};  // of the tenant file, which the remedy asks to change
};

struct Evidence {
  sys::ExitStatus status;
  std::optional<Reason> reason;
  std::optional<sys::Duration> killed_after;  // the launcher ran out of patience
  cgroups::Limits limits;
  cgroups::Usage usage;                  // when the workload ended
  std::uint64_t survived_oom_kills = 0;  // those of `usage` that it had outlived
  std::vector<tenants::SourcedVerdict> logs;
  std::vector<Bottleneck> bottlenecks;
  // Rancher and k3s exit with 1 when they are told to stop, and newer ones with 0 when a part of them dies.
  bool any_stop_is_clean = false;
  bool runs_until_stopped = false;
};

tenants::Exit diagnose(const Evidence& evidence);

// "lost lease: k3s.log says: ..."
std::string quote(const tenants::SourcedVerdict& found);

}  // namespace ranchshim::shim
