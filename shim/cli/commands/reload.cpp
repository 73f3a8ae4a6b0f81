#include <algorithm>

#include "shim/cli/commands/commands.h"
#include "shim/cli/steps/starting.h"
#include "shim/fleet/up_socket.h"
#include "shim/runtime/log.h"
#include "shim/runtime/print.h"
#include "shim/runtime/table.h"
#include "tenants/distro/secrets.h"
#include "tenants/name.h"
#include "tenants/state/exit_status.h"
#include "tenants/state/registry.h"

namespace ranchshim::shim {
namespace {

// Those that no `up` runs read their files themselves.
void add_lone_launchers(const message::Reconfigure& request, std::vector<Outcome>& outcomes) {
  for (const tenants::Status& tenant : tenants::all_tenants()) {
    if (!tenant.launcher_pid || (!request.name.empty() && tenant.name != request.name) ||
        std::ranges::count(outcomes, tenant.name, &Outcome::name) > 0) {
      continue;
    }
    try {
      outcomes.push_back(decode_outcomes(ask_launcher(tenant.name, request)).at(0));
    } catch (const sys::Error& error) {
      outcomes.push_back(Outcome::refusal(tenant.name, error));
    }
  }
}

// False where it was refused, or did not start.
bool see_through(const Outcome& outcome) try {
  using enum Outcome::Action;
  log::set_tenant(outcome.name);
  if (outcome.action == started || outcome.action == restarted || outcome.action == refused) {
    follow_start(outcome);
  } else if (!outcome.hint.empty()) {
    log::write(log::Level::info, outcome.hint);
  }
  return true;
} catch (const sys::Error& error) {
  log::error(error);
  return false;
}

}  // namespace

int reload(const ReloadOptions& options) {
  if (options.name) {
    tenants::require_valid_name(*options.name);
  }
  const message::Reconfigure request{message::Reconfigure::Kind::reload, options.name.value_or("")};
  std::vector<Outcome> outcomes = ask_ups(request);
  add_lone_launchers(request, outcomes);
  if (outcomes.empty() &&
      (options.name || std::ranges::none_of(up_socket_names(), [](const std::string& socket) {
         return connect_to_up(socket).has_value();
       }))) {
    throw sys::Error(options.name
                         ? fmt::format("tenant \"{}\" is not running, and no ranchshim up has a file for it",
                                       *options.name)
                         : "there is nothing to reload: no tenant and no ranchshim up runs here",
                     "ranchshim start reads a tenant's file anew");
  }
  std::ranges::stable_sort(outcomes, {}, &Outcome::name);
  Table table;
  table.add({"NAME", "RESULT", "DETAIL"});
  bool has_failed = false;
  for (const Outcome& outcome : outcomes) {
    const bool succeeded = see_through(outcome);
    has_failed = has_failed || !succeeded;
    const std::string result(
        succeeded || outcome.action == Outcome::Action::refused ? to_string(outcome.action) : "failed");
    table.add({outcome.name.empty() ? "-" : outcome.name, result,
               outcome.detail.empty() ? "-" : tenants::hide_secrets(outcome.detail)});
  }
  print(table.render());
  return has_failed ? tenants::exit_status::failure : tenants::exit_status::success;
}

}  // namespace ranchshim::shim
