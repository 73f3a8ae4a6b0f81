#include "shim/up/roster.h"

#include <set>

#include "shim/launch/preflight.h"
#include "tenants/config/document.h"
#include "tenants/plan/fleet.h"
#include "tenants/plan/ports.h"

namespace ranchshim::shim {
namespace {

// Each text comes with its length, so no two values are spelt alike.
std::string meaning_of(const tenants::Value& value) {
  std::vector<std::string> items;
  std::transform(value.items.begin(), value.items.end(), std::back_inserter(items), meaning_of);
  if (value.kind == tenants::Value::Kind::table) {
    std::sort(items.begin(), items.end());
  }
  return fmt::format("{} {}:{} {}:{} [{}]", static_cast<int>(value.kind), value.name.size(), value.name,
                     value.text.size(), value.text, fmt::join(items, ","));
}

TenantSpec vetted_spec(const tenants::Plan& plan, const cgroups::Home& home,
                       const tenants::Surroundings& here) {
  const tenants::Config& config = plan.config;
  if (!config.name) {
    throw sys::Error("the tenant has no name", R"(up needs one in each file: name = "acme")");
  }
  if (config.command.empty()) {
    throw sys::Error("there is no command to run", R"(set command = ["program", "argument"])");
  }
  preflight(plan, home, here);
  return {.name = plan.name,
          .file = config.file.value(),
          .text = config.text,
          .meaning = meaning_of(tenants::parse_document(config.text, config.file.value())),
          .data_dir = plan.mounts.data_dir,
          .picks = plan.claims.picks(),
          .stop_timeout = config.lifecycle.stop_timeout,
          .backoff_max = plan.supervision.restart == tenants::Restart::never
                             ? std::nullopt
                             : std::optional(config.lifecycle.backoff_max)};
}

Neighbours reservations(const std::vector<tenants::Plan>& plans) {
  Neighbours reserved;
  std::set<sys::Path> data_dirs;
  for (const tenants::Plan& plan : plans) {
    reserved.push_back(as_neighbour(plan.claims.address, plan.claims.range, foreseen_ports(plan)));
    data_dirs.insert(plan.mounts.data_dir);
  }
  for (const Status& tenant : tenants_around(data_dirs)) {
    reserved.push_back(as_neighbour(tenant.address, tenant.range, tenant.ports));
  }
  return reserved;
}

void fill(Roster& roster, const std::vector<sys::Path>& paths, const cgroups::Home& home) {
  const tenants::Surroundings here = tenants::Surroundings::observe().for_many();
  tenants::Fleet fleet = tenants::plan_fleet(paths, here);
  roster.errors = std::move(fleet.errors);
  for (const tenants::Plan& plan : fleet.plans) {
    try {
      roster.tenants.emplace(plan.name, vetted_spec(plan, home, here));
    } catch (const sys::Error& error) {
      const std::string& file = plan.config.file.value().native();
      roster.errors.emplace_back(std::string_view(error.what()).starts_with(file)
                                     ? error.what()
                                     : fmt::format("{}: {}", file, error.what()),
                                 plan.config.origins.locate(error.hint()));
    }
  }
  roster.reserved = reservations(fleet.plans);
}

}  // namespace

Roster read_roster(const std::vector<sys::Path>& paths, const cgroups::Home& home) {
  Roster roster;
  try {
    fill(roster, paths, home);
  } catch (const sys::Error& error) {
    roster.errors.push_back(error);
  } catch (const std::filesystem::filesystem_error& error) {
    roster.errors.emplace_back(error.what());
  }
  return roster;
}

}  // namespace ranchshim::shim
