#include "shim/doctor/doctor.h"

#include <algorithm>
#include <array>

#include "shim/cli/commands/commands.h"
#include "shim/runtime/print.h"
#include "shim/runtime/table.h"
#include "sys/files.h"
#include "tenants/distro/secrets.h"
#include "tenants/places.h"
#include "tenants/spec/fleet.h"
#include "tenants/spec/mounts.h"
#include "tenants/state/exit_status.h"
#include "tenants/state/json.h"
#include "tenants/state/volume_choices.h"

namespace ranchshim::shim {

using tenants::Json;

namespace {

using doctor::CheckResult;
using doctor::Level;

std::string name_of(Level level) {
  constexpr std::array names{"ok", "warn", "fail"};
  return names.at(static_cast<std::size_t>(level));
}

tenants::DryRun typical_tenant(const tenants::Host& host) {
  tenants::Config config;
  config.command = tenants::typical_command(host.environment);
  // With a name, it is not in place.
  if (host.one_of_many || !sys::stat_path(tenants::data_mount_point)) {
    config.name = tenants::default_name;
  }
  const sys::Path data_dir = tenants::choose_data_dir(config, host);
  return tenants::dry_run(
      config, host, {data_dir, tenants::peek_identity(data_dir), tenants::read_volume_choices(data_dir)});
}

std::string as_json(const std::vector<CheckResult>& findings) {
  Json list = Json::array();
  for (const auto& [id, verdict] : findings) {
    list.push_back({{"id", id},
                    {"level", name_of(verdict.level)},
                    {"message", verdict.message},
                    {"remedy", verdict.remedy},
                    {"checked", verdict.checked}});
  }
  return tenants::dump_page(list);
}

std::string as_text(const std::vector<CheckResult>& findings) {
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
  const tenants::Host observed = tenants::Host::observe();
  const tenants::Host host = options.tenants > 1 ? observed.for_many() : observed;
  const std::vector<sys::Path> paths(options.paths.begin(), options.paths.end());
  tenants::Fleet fleet = paths.empty() ? tenants::Fleet{} : tenants::check_fleet(paths, host);

  std::vector<CheckResult> findings;
  for (const auto& [file, error] : fleet.errors) {
    findings.push_back({"tenant-files", doctor::fail(tenants::hide_secrets(error.what()), error.hint())});
  }
  const auto occasion = fleet.tenants.empty() ? doctor::Occasion::node : doctor::Occasion::tenant_files;
  if (fleet.tenants.empty()) {
    fleet.tenants.push_back(typical_tenant(host));
  }
  const doctor::Subject subject{host, fleet.tenants,
                                std::max<std::uint64_t>(options.tenants, fleet.tenants.size()), occasion};
  std::ranges::move(doctor::examine(subject), std::back_inserter(findings));

  print(options.json ? as_json(findings) : as_text(findings));
  const bool failed = std::ranges::any_of(
      findings, [](const CheckResult& finding) { return finding.verdict.level == Level::fail; });
  return failed ? tenants::exit_status::failure : tenants::exit_status::success;
}

}  // namespace ranchshim::shim
