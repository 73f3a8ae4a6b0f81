#include "shim/cli/commands/commands.h"
#include "shim/cli/steps/starting.h"
#include "shim/runtime/log.h"
#include "tenants/state/exit_status.h"
#include "tenants/state/registry.h"

namespace ranchshim::shim {

int restart(const RestartOptions& options) {
  using Kind = message::Reconfigure::Kind;
  const tenants::Status tenant = tenants::find_running_tenant(options.name);
  log::set_tenant(tenant.name);
  const message::Reconfigure request{options.fresh ? Kind::restart_fresh : Kind::restart, tenant.name};
  // `up` comes first, since it must know which text of the file its launcher runs on.
  std::vector<Outcome> outcomes = ask_ups(request);
  if (outcomes.empty()) {
    outcomes = tenant.state == tenants::State::stopped ? std::vector{request_start(tenant.name)}
                                                       : decode_outcomes(ask_launcher(tenant.name, request));
  }
  if (const Outcome& outcome = outcomes.at(0); outcome.action == Outcome::Action::restarted) {
    log::info("restarting it {}", outcome.detail);
  }
  follow_start(outcomes.at(0));
  return tenants::exit_status::success;
}

}  // namespace ranchshim::shim
