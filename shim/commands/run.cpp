#include "shim/commands/commands.h"
#include "shim/doctor/doctor.h"
#include "shim/init/init.h"
#include "shim/launch/preflight.h"
#include "shim/launch/redirects.h"
#include "shim/launch/tenancy.h"
#include "shim/output/log.h"
#include "shim/scope.h"
#include "shim/state/exit_log.h"
#include "shim/supervisor/supervisor.h"
#include "shim/up/handover.h"
#include "sys/files.h"
#include "sys/process.h"
#include "tenants/config/load.h"
#include "tenants/plan/command.h"

namespace ranchshim::shim {
namespace {

tenants::Plan plan_from_flags(const RunOptions& options, const std::vector<std::string>& command,
                              const tenants::Surroundings& here) {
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
  return tenants::make_plan(config, here);
}

tenants::Plan plan_from_up(const RunOptions& options, const tenants::Surroundings& here) {
  Handover handover = receive_handover();
  tenants::Config config = tenants::parse_config(handover.text, options.file.value_or(""));
  config.file = options.file;
  tenants::Plan plan = tenants::make_plan(config, here.for_many());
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

int launch(tenants::Plan plan, const tenants::Surroundings& here, const RunOptions& options) {
  cgroups::Home home = cgroups::Home::find(here.mounts);
  preflight(plan, home, here);
  if (home.needs_scope()) {
    require_readable_again(options.file);
    reexec_in_scope(plan.name);
  }
  // From here a signal waits for the supervisor. A PID 1 would otherwise lose it.
  sys::Fd signals = sys::catch_signals(handled_signals());
  Past past = recall(plan);
  const Tenancy tenancy(std::move(plan), std::move(past), std::move(home));
  if (options.for_up) {
    report_tenancy_taken();
  }
  doctor::warn_of_host(tenancy.plan(), here);
  const std::vector<sys::Fd> redirects = announce_redirects(tenancy.plan(), tenancy.claims());
  const Ending ending = supervise(tenancy, std::move(signals));
  if (options.for_up && ending.was_asked_for) {
    report_stop_on_request();
  }
  return ending.status;
}

int plan_and_launch(const RunOptions& options, const std::vector<std::string>& command) {
  const tenants::Surroundings here = tenants::Surroundings::observe();
  tenants::Plan plan = options.for_up ? plan_from_up(options, here) : plan_from_flags(options, command, here);
  log::set_tenant(plan.name);
  const tenants::Origins origins = plan.config.origins;
  try {
    return launch(std::move(plan), here, options);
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
    write_termination_log(Exit::of_failed_launch(error));
    throw;
  }
}

}  // namespace ranchshim::shim
