#include "shim/supervisor/diagnosis.h"

namespace ranchshim::shim {

Exit diagnose(const Evidence& evidence) {
  const int status = evidence.status.number();
  if (evidence.was_stopped) {
    return {status, Cause::stopped,
            evidence.killed_after
                ? fmt::format("stopped, and killed after {}", sys::to_string(*evidence.killed_after))
                : "stopped"};
  }
  if (status == 128 + SIGKILL && evidence.usage.oom_kills > 0) {
    return {status, Cause::oom, "killed for want of memory"};
  }
  if (evidence.status.signal != 0) {
    return {status, Cause::signal, fmt::format("killed by {}", sys::signal_name(evidence.status.signal))};
  }
  return {status, Cause::exited, fmt::format("exited with status {}", status)};
}

}  // namespace ranchshim::shim
