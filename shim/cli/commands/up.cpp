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
  sys::Fd signals = sys::catch_signals(session_signals());
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  const StartDirectory start_directory;
  std::vector<sys::Path> paths;
  std::ranges::transform(options.paths, std::back_inserter(paths),
                         [&](const std::string& path) { return start_directory.absolute(path); });
  if (const char* const runtime_dir = std::getenv("RANCHSHIM_RUNTIME_DIR")) {
    ::setenv("RANCHSHIM_RUNTIME_DIR", start_directory.absolute(runtime_dir).c_str(), 1);
  }
  cgroups::Home home = cgroups::Home::find(sys::read_mountinfo());
  DesiredState desired = read_desired_state(paths, home, [](const sys::Path&) {}, {});
  if (!accept(desired, "no tenant was started")) {
    return tenants::exit_status::failure;
  }
  netns::require_forwarding();
  if (home.needs_scope()) {
    reexec_in_scope("up");
  }
  // The launchers are then born in their leaf.
  home.prepare();
  LauncherSettings settings{log::flags(), log_size, sys::raise_file_limit(), start_directory,
                            sys::program_path()};
  const auto read = [&](const tenants::FileListener& on_file,
                        const std::set<tenants::Fingerprints>& running) {
    start_directory.enter();
    return read_desired_state(paths, home, on_file, running);
  };
  return run_session(std::move(desired), read, std::move(settings), std::move(signals));
}

}  // namespace ranchshim::shim
