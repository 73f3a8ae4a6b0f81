#include "netns/kernel/host.h"
#include "shim/cli/commands/commands.h"
#include "shim/fleet/log_files.h"
#include "shim/fleet/session.h"
#include "shim/runtime/log.h"
#include "shim/runtime/privilege.h"
#include "shim/runtime/scope.h"
#include "tenants/state/exit_status.h"

namespace ranchshim::shim {
namespace {

sys::Bytes log_size_from(const std::optional<std::string>& text) {
  try {
    const sys::Bytes size = text ? sys::parse_bytes(*text) : default_log_size;
    if (size < least_log_size) {
      throw sys::Error(fmt::format("{} is too small", sys::to_string(size)),
                       fmt::format("give at least {}", sys::to_string(least_log_size)));
    }
    return size;
  } catch (const sys::Error& error) {
    throw sys::Error(fmt::format("--max-log-size: {}", error.what()), error.hint());
  }
}

}  // namespace

int up(const UpOptions& options) {
  const sys::Bytes log_size = log_size_from(options.max_log_size);
  require_privilege();
  // From here a signal waits for the session. A PID 1 would otherwise lose it.
  sys::Fd signals = sys::catch_signals({SIGCHLD, SIGHUP, SIGINT, SIGTERM});
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  const std::vector<sys::Path> paths(options.paths.begin(), options.paths.end());
  cgroups::Home home = cgroups::Home::find(sys::read_mountinfo());
  const auto read = [&] { return read_desired_state(paths, home); };
  DesiredState desired = read();
  if (!accept(desired, "no tenant was started")) {
    return tenants::exit_status::failure;
  }
  netns::require_forwarding();
  if (home.needs_scope()) {
    reexec_in_scope("up");
  }
  // The launchers are then born in their leaf.
  home.prepare();
  LauncherSettings settings{log::flags(), log_size, sys::raise_file_limit()};
  return run_session(std::move(desired), read, std::move(settings), std::move(signals));
}

}  // namespace ranchshim::shim
