#include <unistd.h>
#include "shim/cli/commands/commands.h"
#include "shim/cli/steps/sole_use.h"
#include "shim/doctor/doctor.h"
#include "shim/fleet/handover.h"
#include "shim/launcher/held_reservation.h"
#include "shim/launcher/launcher.h"
#include "shim/launcher/locked_state.h"
#include "shim/launcher/preflight.h"
#include "shim/launcher/redirects.h"
#include "shim/runtime/log.h"
#include "shim/runtime/privilege.h"
#include "shim/runtime/scope.h"
#include "shim/runtime/stderr_queue.h"
#include "shim/sandbox/init.h"
#include "sys/files.h"
#include "sys/process.h"
#include "tenants/config/load.h"
#include "tenants/distro/secrets.h"
#include "tenants/distro/volume.h"
#include "tenants/rootfs/workload.h"
#include "tenants/spec/mounts.h"
#include "tenants/state/exit_log.h"

namespace ranchshim::shim {
namespace {

ConfigSource source_from_flags(const RunOptions& options, const std::vector<std::string>& command) {
  ConfigSource source{.file = options.file, .command = command};
  for (const std::string& assignment : options.defaults) {
    tenants::Override& fallback = source.flags.emplace_back(tenants::parse_override(assignment));
    fallback.flag = "--default";
    fallback.mode = tenants::Override::Mode::set_if_missing;
  }
  std::ranges::transform(options.assignments, std::back_inserter(source.flags), tenants::parse_override);
  if (options.name) {
    source.flags.push_back({"name", *options.name, "--name"});
  }
  if (options.data_dir) {
    source.flags.push_back({"storage.data_dir",
                            options.data_dir->empty() ? "" : sys::real_path(*options.data_dir),
                            "--data-dir"});
  }
  source.text = options.file ? tenants::read_tenant_file(*options.file) : "";
  return source;
}

// With the same pid, so that it stays a container's PID 1 or a unit's main process. Signals stay blocked, and
// wait for the new launcher.
[[noreturn]] void relaunch(const std::string& program, const rlimit& file_limit) {
  ::setrlimit(RLIMIT_NOFILE, &file_limit);
  const std::vector<std::string> arguments = sys::read_cmdline();
  ::execv(program.c_str(), sys::c_strings(arguments).data());
  ::execv("/proc/self/exe", sys::c_strings(arguments).data());
  throw sys::Error::system(errno, "start a new launcher");
}

Ending launch(ConfigSource source, const tenants::Config& config, const tenants::Host& host,
              const RunOptions& options, const tenants::Neighbours& neighbours) {
  const sys::Path data_dir = tenants::choose_data_dir(config, host);
  cgroups::Home home = cgroups::Home::find(host.mounts);
  require_privilege();
  if (home.needs_scope()) {
    if (source.is_pipe()) {
      throw sys::Error(
          fmt::format("cannot read {} again in the scope that systemd gives a login shell", *source.file),
          "save the tenant file, and name that");
    }
    reexec_in_scope(tenants::name_of(config));
  }

  auto state = lock_and_load_state(data_dir);
  if (!state) {
    log::info("stopped");
    return {.was_asked_for = true};
  }
  const tenants::DryRun tenant = tenants::dry_run(config, host, state->stored);
  preflight(tenant, home, host);
  require_sole_use(tenant.reservation.name, tenant.reservation.storage.data_dir, tenant.reservation.places());
  if (const auto& refusal = tenant.reservation.refusal) {
    throw refusal->error();
  }

  // From here a signal waits for the supervisor. A PID 1 would otherwise lose it.
  sys::Fd signals = sys::catch_signals(handled_signals());
  sys::Loop loop;
  const StderrQueue stderr_queue(loop, "whatever reads the launcher's stderr has stalled");
  HeldReservation held(config, tenant.reservation, neighbours, std::move(state->data_dir), std::move(home));
  if (options.for_up && !report_reservation(tenants::Status::of(held.identity(), data_dir))) {
    return {.was_asked_for = true};
  }
  doctor::warn_of_host(tenant, host);
  const std::vector<sys::Fd> redirects = announce_redirects(held.reservation(), held.claims());
  return run_launcher(loop, std::move(source), config, host, held, std::move(signals));
}

Ending configure_and_launch(const RunOptions& options, const std::vector<std::string>& command) {
  const tenants::Host host = options.for_up ? tenants::Host::observe().for_many() : tenants::Host::observe();
  const Handover handover = options.for_up ? receive_handover() : Handover{};
  ConfigSource source = options.for_up
                            ? ConfigSource{.file = options.file, .text = handover.text, .is_from_up = true}
                            : source_from_flags(options, command);
  const tenants::Config config = source.parse();
  log::set_tenant(tenants::name_of(config));
  try {
    return launch(std::move(source), config, host, options, handover.neighbours);
  } catch (const tenants::CommandError&) {
    throw;
  } catch (const sys::Error& error) {
    throw config.origins.locate(error);
  }
}

}  // namespace

int run(const RunOptions& options, const std::vector<std::string>& command) {
  // A reader of our stderr that has gone must not take the tenant with it.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  const std::string program = sys::program_path();
  rlimit file_limit{};
  ::getrlimit(RLIMIT_NOFILE, &file_limit);
  try {
    const Ending ending = configure_and_launch(options, command);
    if (ending.wants_new_launcher) {
      relaunch(program, file_limit);
    }
    if (options.for_up) {
      report_ending(ending.was_asked_for);
    }
    return ending.status;
  } catch (const sys::Error& error) {
    if (options.for_up) {
      report_refusal(error);
    }
    tenants::Exit exit = tenants::Exit::of_failed_launch(error);
    exit.detail = tenants::hide_secrets(exit.detail);
    tenants::write_termination_log(exit);
    throw;
  }
}

}  // namespace ranchshim::shim
