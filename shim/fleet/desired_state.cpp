#include "shim/fleet/desired_state.h"

#include <set>

#include "shim/launcher/preflight.h"
#include "tenants/config/document.h"
#include "tenants/spec/fleet.h"
#include "tenants/spec/ports.h"

namespace ranchshim::shim {
namespace {

// Each text comes with its length, so no two values are spelt alike.
std::string fingerprint_of(const tenants::Value& value) {
  std::vector<std::string> items;
  std::transform(value.items.begin(), value.items.end(), std::back_inserter(items), fingerprint_of);
  if (value.kind == tenants::Value::Kind::table) {
    std::sort(items.begin(), items.end());
  }
  return fmt::format("{} {}:{} {}:{} [{}]", static_cast<int>(value.kind), value.name.size(), value.name,
                     value.text.size(), value.text, fmt::join(items, ","));
}

DesiredTenant vetted_spec(const tenants::Plan& plan, const cgroups::Home& home, const tenants::Host& host) {
  const tenants::Config& config = plan.config;
  if (!config.name) {
    throw sys::Error("the tenant has no name", R"(up needs one in each file: name = "acme")");
  }
  if (config.command.empty()) {
    throw sys::Error("there is no command to run", R"(set command = ["program", "argument"])");
  }
  preflight(plan, home, host);
  return {.name = plan.name,
          .file = config.file.value(),
          .text = config.text,
          .fingerprint = fingerprint_of(tenants::parse_document(config.text, config.file.value())),
          .data_dir = plan.mounts.data_dir,
          .picks = plan.claims.picks(),
          .stop_timeout = config.lifecycle.stop_timeout,
          .backoff_max = plan.supervision.restart == tenants::Restart::never
                             ? std::nullopt
                             : std::optional(config.lifecycle.backoff_max)};
}

tenants::Neighbours reservations(const std::vector<tenants::Plan>& plans) {
  tenants::Neighbours reserved;
  std::set<sys::Path> data_dirs;
  for (const tenants::Plan& plan : plans) {
    reserved.push_back(tenants::as_neighbour(plan.claims.address, plan.claims.range, foreseen_ports(plan)));
    data_dirs.insert(plan.mounts.data_dir);
  }
  for (const tenants::Status& tenant : tenants::tenants_around(data_dirs)) {
    reserved.push_back(tenants::as_neighbour(tenant.address, tenant.range, tenant.ports));
  }
  return reserved;
}

void fill(DesiredState& desired, const std::vector<sys::Path>& paths, const cgroups::Home& home) {
  const tenants::Host host = tenants::Host::observe().for_many();
  tenants::Fleet fleet = tenants::plan_fleet(paths, host);
  desired.errors = std::move(fleet.errors);
  for (const tenants::Plan& plan : fleet.plans) {
    try {
      desired.tenants.emplace(plan.name, vetted_spec(plan, home, host));
    } catch (const sys::Error& error) {
      const std::string& file = plan.config.file.value().native();
      desired.errors.emplace_back(std::string_view(error.what()).starts_with(file)
                                      ? error.what()
                                      : fmt::format("{}: {}", file, error.what()),
                                  plan.config.origins.locate(error.hint()));
    }
  }
  desired.reserved = reservations(fleet.plans);
}

}  // namespace

DesiredState read_desired_state(const std::vector<sys::Path>& paths, const cgroups::Home& home) {
  DesiredState desired;
  try {
    fill(desired, paths, home);
  } catch (const sys::Error& error) {
    desired.errors.push_back(error);
  } catch (const std::filesystem::filesystem_error& error) {
    desired.errors.emplace_back(error.what());
  }
  return desired;
}

}  // namespace ranchshim::shim
