#include "tenants/spec/fleet.h"

#include <algorithm>
#include <functional>

#include "netns/claims/labels.h"
#include "sys/files.h"
#include "tenants/config/files.h"
#include "tenants/config/load.h"
#include "tenants/distro/ports.h"
#include "tenants/spec/conflicts.h"
#include "tenants/spec/mounts.h"

namespace ranchshim::tenants {
namespace {

// Files are also checked where there are no cgroups.
std::optional<cgroups::Home> find_home(const Host& host) try {
  return cgroups::Home::find(host.mounts);
} catch (const sys::Error&) {
  return std::nullopt;
}

void note_what_is_missing(DryRun& tenant) {
  const RunSpec& spec = tenant.spec;
  const std::initializer_list<std::function<void()>> checks{
      [&] { require_volumes(tenant.config); },
      [&] { require_workdir(tenant.config, spec.workload, spec.mounts); },
      [&] { require_command(spec.workload, spec.mounts); }};
  for (const auto& check : checks) {
    try {
      check();
    } catch (const sys::Error& error) {
      tenant.reservation.notices.push_back({fmt::format("on this machine: {}", error.what()), error.hint()});
    }
  }
}

// Opening a FIFO would wait for a writer. One that the user names, as with <(...), has its writer.
void require_regular_file(const sys::Path& file) {
  if (const auto status = sys::stat_path(file); status && !S_ISREG(status->st_mode)) {
    throw sys::Error("it is not a regular file", "remove it, or give it a name that does not end in .toml");
  }
}

DryRun check_file(const sys::Path& file, const Host& host, const cgroups::Home* home) {
  Config config = load_config(file);
  const StoredState stored = load_stored_state(choose_data_dir(config, host));
  const bool is_unnamed = !config.name;
  // ranchshim@.service names a tenant after its file.
  if (is_unnamed && stored.record && stored.record->name == file.stem()) {
    config.name = stored.record->name;
  }
  DryRun tenant = dry_run(std::move(config), host, stored, home);
  if (is_unnamed) {
    tenant.config.name.reset();
  }
  note_what_is_missing(tenant);
  return tenant;
}

void note_stray_redirects(std::span<DryRun> tenants) {
  for (DryRun& tenant : tenants) {
    Reservation& ours = tenant.reservation;
    for (const StrayRedirect redirect :
         stray_redirects(ours.cluster.web_ports, foreseen_ports(ours.claims))) {
      const auto other = std::ranges::find_if(tenants, [&](const DryRun& each) {
        const netns::ClaimRequest& claims = each.reservation.claims;
        return &each != &tenant && receives(redirect.to, claims.range, foreseen_ports(claims));
      });
      ours.notices.push_back(redirect_notice(
          redirect, other != tenants.end()
                        ? std::optional(netns::describe_tenant(other->reservation.name, ours.name))
                        : std::nullopt));
    }
  }
}

}  // namespace

sys::Error no_tenant_file(std::span<const sys::Path> paths) {
  return sys::Error(fmt::format("there is no tenant file in {}", fmt::join(paths, ", ")),
                    "tenant files in a directory end in .toml");
}

Fleet check_fleet(std::span<const sys::Path> paths, const Host& host) {
  Fleet fleet = check_files(
      paths, host, [](const sys::Path&) {}, [](const Config&) { return false; });
  if (fleet.tenants.empty() && fleet.errors.empty()) {
    fleet.errors.push_back({{}, no_tenant_file(paths)});
  }
  return fleet;
}

Fleet check_files(std::span<const sys::Path> paths, const Host& host, const FileListener& on_file,
                  const std::function<bool(const Config&)>& is_running) {
  Fleet fleet;
  const std::vector<sys::Path> files = tenant_files(paths, on_file);
  const auto home = find_home(host);
  for (const sys::Path& file : files) {
    on_file(file);
    try {
      if (std::ranges::find(paths, file) == paths.end()) {
        require_regular_file(file);
      }
      const DryRun& tenant = fleet.tenants.emplace_back(
          check_file(file, files.size() > 1 ? host.for_many() : host, home ? &*home : nullptr));
      if (const auto& refusal = tenant.reservation.refusal) {
        fleet.errors.push_back({file, refusal->error().at(file)});
      }
    } catch (const sys::Error& error) {
      fleet.errors.push_back({file, error.at(file)});
    }
  }
  std::stable_partition(fleet.tenants.begin(), fleet.tenants.end(),
                        [&](const DryRun& tenant) { return is_running(tenant.config); });
  std::ranges::move(find_conflicts(fleet.tenants), std::back_inserter(fleet.errors));
  note_stray_redirects(fleet.tenants);
  return fleet;
}

}  // namespace ranchshim::tenants
