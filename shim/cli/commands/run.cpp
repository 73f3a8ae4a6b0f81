#include "shim/cli/commands/commands.h"
#include "shim/doctor/doctor.h"
#include "shim/fleet/handover.h"
#include "shim/launcher/held_reservation.h"
#include "shim/launcher/preflight.h"
#include "shim/launcher/redirects.h"
#include "shim/launcher/supervisor.h"
#include "shim/runtime/log.h"
#include "shim/runtime/scope.h"
#include "shim/sandbox/init.h"
#include "sys/files.h"
#include "sys/process.h"
#include "tenants/config/load.h"
#include "tenants/spec/command.h"
#include "tenants/state/exit_log.h"

namespace ranchshim::shim {
namespace {

tenants::Plan plan_from_flags(const RunOptions& options, const std::vector<std::string>& command,
                              const tenants::Host& host) {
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
  return tenants::make_plan(config, host);
}

tenants::Plan plan_from_up(const RunOptions& options, const tenants::Host& host) {
  Handover handover = receive_handover();
  tenants::Config config = tenants::parse_config(handover.text, options.file.value_or(""));
  config.file = options.file;
  tenants::Plan plan = tenants::make_plan(config, host.for_many());
  plan.claims.neighbours = std::move(handover.neighbours);
  return plan;
}

// A pipe would be empty the second time, and an empty file is a valid one.
void require_readable_again(const std::optional<std::string>& file) {
  if (const auto status = file ? sys::stat_path(*file) : std::nullopt; status && !S_ISREG(status->st_mode)) {
    throw sys::Error(fmt::format("cannot read {} again in the scope that systemd gives a login shell", *file),
                     "save the tenant file, and name that");
  }
}

int launch(tenants::Plan plan, const tenants::Host& host, const RunOptions& options) {
  cgroups::Home home = cgroups::Home::find(host.mounts);
  preflight(plan, home, host);
  if (home.needs_scope()) {
    require_readable_again(options.file);
    reexec_in_scope(plan.name);
  }
  // From here a signal waits for the supervisor. A PID 1 would otherwise lose it.
  sys::Fd signals = sys::catch_signals(handled_signals());
  LockedState stored = lock_and_load_state(plan);
  const HeldReservation held(std::move(plan), std::move(stored), std::move(home));
  if (options.for_up) {
    report_reservation_held();
  }
  doctor::warn_of_host(held.plan(), host);
  const std::vector<sys::Fd> redirects = announce_redirects(held.plan(), held.claims());
  const Ending ending = supervise(held, std::move(signals));
  if (options.for_up && ending.was_asked_for) {
    report_stop_on_request();
  }
  return ending.status;
}

int plan_and_launch(const RunOptions& options, const std::vector<std::string>& command) {
  const tenants::Host host = tenants::Host::observe();
  tenants::Plan plan = options.for_up ? plan_from_up(options, host) : plan_from_flags(options, command, host);
  log::set_tenant(plan.name);
  const tenants::Origins origins = plan.config.origins;
  try {
    return launch(std::move(plan), host, options);
  } catch (const tenants::CommandError&) {
    throw;
  } catch (const sys::Error& error) {
    throw error.with_hint(origins.locate(error.hint()));
  }
}

}  // namespace

int run(const RunOptions& options, const std::vector<std::string>& command) {
  // A reader of our stderr that has gone must not take the tenant with it.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  try {
    return plan_and_launch(options, command);
  } catch (const sys::Error& error) {
    tenants::write_termination_log(tenants::Exit::of_failed_launch(error));
    throw;
  }
}

}  // namespace ranchshim::shim
