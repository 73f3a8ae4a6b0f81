#include "shim/doctor/doctor.h"

#include <algorithm>
#include <array>

#include "shim/commands/commands.h"
#include "shim/exit_status.h"
#include "shim/output/json.h"
#include "shim/output/print.h"
#include "shim/output/table.h"
#include "sys/files.h"
#include "tenants/places.h"
#include "tenants/plan/fleet.h"

namespace ranchshim::shim {
namespace {

using doctor::Finding;
using doctor::Level;

std::string name_of(Level level) {
  constexpr std::array names{"ok", "warn", "fail"};
  return names.at(static_cast<std::size_t>(level));
}

// What `run` with no tenant file would most likely be given here.
tenants::Plan typical_plan(const tenants::Surroundings& here) {
  tenants::Config config;
  config.command = {"k3s", "server"};
  if (here.environment.contains("CATTLE_SERVER_VERSION")) {
    config.command = {"entrypoint.sh"};
  }
  // With a name, it is not in place.
  if (here.one_of_many || !sys::stat_path(tenants::data_mount_point)) {
    config.name = tenants::default_name;
  }
  return tenants::make_plan(config, here);
}

std::string as_json(const std::vector<Finding>& findings) {
  Json list = Json::array();
  for (const auto& [id, verdict] : findings) {
    list.push_back({{"id", id},
                    {"level", name_of(verdict.level)},
                    {"message", verdict.message},
                    {"remedy", verdict.remedy},
                    {"checked", verdict.checked}});
  }
  return dump_page(list);
}

std::string as_text(const std::vector<Finding>& findings) {
  Table table;
  std::array<unsigned, 3> counts{};
  unsigned unchecked = 0;
  for (const auto& [id, verdict] : findings) {
    table.add({name_of(verdict.level), std::string(id), verdict.message});
    if (!verdict.remedy.empty()) {
      table.add({"", "", "fix: " + verdict.remedy});
    }
    ++(verdict.checked ? counts.at(static_cast<std::size_t>(verdict.level)) : unchecked);
  }
  return fmt::format("{}\n{} ok, {} warn, {} fail, {} not checked\n", table.render(), counts[0], counts[1],
                     counts[2], unchecked);
}

}  // namespace

int examine_node(const DoctorOptions& options) {
  const tenants::Surroundings own = tenants::Surroundings::observe();
  const tenants::Surroundings here = options.tenants > 1 ? own.for_many() : own;
  const std::vector<sys::Path> paths(options.paths.begin(), options.paths.end());
  tenants::Fleet fleet = paths.empty() ? tenants::Fleet{} : tenants::plan_fleet(paths, here);

  std::vector<Finding> findings;
  for (const sys::Error& error : fleet.errors) {
    findings.push_back({"tenant-files", doctor::fail(error.what(), error.hint())});
  }
  const auto occasion = fleet.plans.empty() ? doctor::Occasion::node : doctor::Occasion::tenant_files;
  if (fleet.plans.empty()) {
    fleet.plans.push_back(typical_plan(here));
  }
  const doctor::Subject subject{here, fleet.plans,
                                std::max<std::uint64_t>(options.tenants, fleet.plans.size()), occasion};
  std::ranges::move(doctor::examine(subject), std::back_inserter(findings));

  print(options.json ? as_json(findings) : as_text(findings));
  const bool failed = std::ranges::any_of(
      findings, [](const Finding& finding) { return finding.verdict.level == Level::fail; });
  return failed ? exit_status::failure : exit_status::success;
}

}  // namespace ranchshim::shim
