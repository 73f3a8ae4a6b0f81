#include "shim/cli/commands/commands.h"
#include "shim/doctor/doctor.h"
#include "shim/fleet/handover.h"
#include "shim/launcher/held_reservation.h"
#include "shim/launcher/locked_state.h"
#include "shim/launcher/preflight.h"
#include "shim/launcher/redirects.h"
#include "shim/launcher/supervisor.h"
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

tenants::Config config_from_flags(const RunOptions& options, const std::vector<std::string>& command) {
  std::vector<tenants::Override> overrides;
  std::transform(options.assignments.begin(), options.assignments.end(), std::back_inserter(overrides),
                 tenants::parse_override);
  if (options.name) {
    overrides.push_back({"name", *options.name, "--name"});
  }
  if (options.data_dir) {
    overrides.push_back({"storage.data_dir",
                         options.data_dir->empty() ? "" : sys::real_path(*options.data_dir), "--data-dir"});
  }
  tenants::Config config = tenants::load_config(options.file, overrides);
  if (!command.empty()) {
    config.command = command;
  }
  if (config.command.empty()) {
    throw sys::Error(options.file ? fmt::format("{}: there is no command to run", *options.file)
                                  : "there is no command to run",
                     R"(give one after "--", or set command = ["program", "argument"] in the tenant file)");
  }
  return config;
}

tenants::Config config_from_up(const RunOptions& options, const Handover& handover) {
  tenants::Config config = tenants::parse_config(handover.text, options.file.value_or(""));
  config.file = options.file;
  return config;
}

// A pipe would be empty the second time, and an empty file is a valid one.
void require_readable_again(const std::optional<std::string>& file) {
  if (const auto status = file ? sys::stat_path(*file) : std::nullopt; status && !S_ISREG(status->st_mode)) {
    throw sys::Error(fmt::format("cannot read {} again in the scope that systemd gives a login shell", *file),
                     "save the tenant file, and name that");
  }
}

int launch(const tenants::Config& config, const tenants::Host& host, const RunOptions& options,
           const tenants::Neighbours& neighbours) {
  const sys::Path data_dir = tenants::choose_data_dir(config, host);
  cgroups::Home home = cgroups::Home::find(host.mounts);
  require_privilege();
  if (home.needs_scope()) {
    require_readable_again(options.file);
    reexec_in_scope(tenants::name_of(config));
  }

  auto state = lock_and_load_state(data_dir);
  if (!state) {
    log::info("stopped");
    return tenants::exit_status::success;
  }
  const tenants::DryRun tenant = tenants::dry_run(config, host, state->stored);
  preflight(tenant, home, host);
  tenants::require_no_foreign_user(data_dir, tenant.reservation.places());
  if (const auto& refusal = tenant.reservation.refusal) {
    throw refusal->error();
  }

  // From here a signal waits for the supervisor. A PID 1 would otherwise lose it.
  sys::Fd signals = sys::catch_signals(handled_signals());
  sys::Loop loop;
  const StderrQueue stderr_queue(loop, "whatever reads the launcher's stderr has stalled");
  HeldReservation held(config, tenant.reservation, neighbours, std::move(state->data_dir), std::move(home));
  if (options.for_up && !report_reservation(tenants::Status::of(held.identity(), data_dir))) {
    return tenants::exit_status::success;
  }
  doctor::warn_of_host(tenant, host);
  const std::vector<sys::Fd> redirects = announce_redirects(held.reservation(), held.claims());
  const Ending ending = supervise(loop, config, host, held, std::move(signals));
  if (options.for_up) {
    report_ending(ending.was_asked_for);
  }
  return ending.status;
}

int configure_and_launch(const RunOptions& options, const std::vector<std::string>& command) {
  const tenants::Host host = options.for_up ? tenants::Host::observe().for_many() : tenants::Host::observe();
  const Handover handover = options.for_up ? receive_handover() : Handover{};
  const tenants::Config config =
      options.for_up ? config_from_up(options, handover) : config_from_flags(options, command);
  log::set_tenant(tenants::name_of(config));
  try {
    return launch(config, host, options, handover.neighbours);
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
  try {
    return configure_and_launch(options, command);
  } catch (const sys::Error& error) {
    tenants::Exit exit = tenants::Exit::of_failed_launch(error);
    exit.detail = tenants::hide_secrets(exit.detail);
    tenants::write_termination_log(exit);
    throw;
  }
}

}  // namespace ranchshim::shim
