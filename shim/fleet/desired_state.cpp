#include "shim/fleet/desired_state.h"

#include <set>

#include "shim/launcher/preflight.h"
#include "tenants/distro/ports.h"
#include "tenants/spec/fleet.h"
#include "tenants/state/data_dir.h"

namespace ranchshim::shim {
namespace {

tenants::Status foreseen_claims(const tenants::Reservation& reservation) {
  tenants::Status claims;
  claims.name = reservation.name;
  claims.data_dir = reservation.storage.data_dir;
  claims.address = reservation.claims.address.value_or(netns::Address{});
  claims.range = reservation.claims.range;
  claims.ports = tenants::foreseen_ports(reservation.claims);
  std::erase_if(claims.ports, [](const netns::Publication& port) { return !port.host_port; });
  return claims;
}

std::vector<netns::Publication> single_ports(const DesiredTenant& tenant) {
  std::vector<netns::Publication> ports = tenant.claims.ports;
  if (tenant.health_port) {
    ports.push_back({.name = "health", .host_port = tenant.health_port});
  }
  return ports;
}

bool needs_a_port_of(const DesiredTenant& one, const DesiredTenant& other) {
  const auto& range = other.claims.range;
  const std::vector<netns::Publication> theirs = single_ports(other);
  return (range && one.claims.range && range->overlaps(*one.claims.range)) ||
         std::ranges::any_of(single_ports(one), [&](const netns::Publication& ours) {
           return (range && range->contains(ours.host_port.value())) ||
                  std::ranges::any_of(theirs, [&](const auto& port) { return netns::collide(ours, port); });
         });
}

DesiredTenant vetted_spec(const tenants::DryRun& dry_run, const cgroups::Home& home,
                          const tenants::Host& host) {
  const tenants::Config& config = dry_run.config;
  if (!config.name) {
    throw sys::Error("the tenant has no name", R"(up needs one in each file: name = "acme")");
  }
  if (config.command.empty()) {
    throw sys::Error("there is no command to run", R"(set command = ["program", "argument"])");
  }
  // The checks look into the data directory.
  tenants::DataDir::finish_swap(dry_run.reservation.storage.data_dir);
  preflight(dry_run, home, host);
  return {.name = dry_run.reservation.name,
          .file = config.file.value(),
          .text = config.text,
          .fingerprints = config.fingerprints,
          .data_dir = dry_run.reservation.storage.data_dir,
          .claims = foreseen_claims(dry_run.reservation),
          .health_port = config.health.listen ? std::optional(config.health.listen->port) : std::nullopt,
          .picks = dry_run.reservation.claims.picks(),
          .stop_timeout = config.lifecycle.stop_timeout,
          .backoff_max = dry_run.policy.restart.restart == tenants::Restart::never
                             ? std::nullopt
                             : std::optional(config.lifecycle.backoff_max)};
}

tenants::Neighbours reservations(const std::vector<tenants::DryRun>& dry_runs) {
  tenants::Neighbours reserved;
  std::set<sys::Path> data_dirs;
  for (const tenants::DryRun& dry_run : dry_runs) {
    reserved.push_back(tenants::as_neighbour(dry_run.reservation.claims.address,
                                             dry_run.reservation.claims.range,
                                             tenants::foreseen_ports(dry_run.reservation.claims)));
    data_dirs.insert(dry_run.reservation.storage.data_dir);
  }
  for (const tenants::Status& tenant : tenants::tenants_around(data_dirs)) {
    reserved.push_back(tenants::as_neighbour(tenant.address, tenant.range, tenant.ports));
  }
  return reserved;
}

void fill(DesiredState& desired, const std::vector<sys::Path>& paths, const cgroups::Home& home,
          const tenants::FileListener& on_file, const std::set<tenants::Fingerprints>& running) {
  const tenants::Host host = tenants::Host::observe().for_many();
  tenants::Fleet fleet = tenants::check_files(paths, host, on_file, [&](const tenants::Config& config) {
    return running.contains(config.fingerprints);
  });
  desired.errors = std::move(fleet.errors);
  for (const tenants::DryRun& dry_run : fleet.tenants) {
    on_file(dry_run.config.file.value());
    try {
      desired.tenants.emplace(dry_run.reservation.name, vetted_spec(dry_run, home, host));
    } catch (const sys::Error& error) {
      const sys::Path& file = dry_run.config.file.value();
      desired.errors.push_back({file, dry_run.config.origins.locate(error).at(file)});
    }
  }
  std::ranges::copy_if(paths, std::back_inserter(desired.empty_directories), [&](const sys::Path& path) {
    return tenants::tenant_files({&path, 1}, on_file).empty();
  });
  on_file({});
  desired.reserved = reservations(fleet.tenants);
}

}  // namespace

bool compete(const DesiredTenant& one, const DesiredTenant& other) {
  return one.name == other.name || sys::is_within(one.data_dir, other.data_dir) ||
         sys::is_within(other.data_dir, one.data_dir) ||
         (one.claims.address != netns::Address{} && one.claims.address == other.claims.address) ||
         needs_a_port_of(one, other) || needs_a_port_of(other, one);
}

DesiredState read_desired_state(const std::vector<sys::Path>& paths, const cgroups::Home& home,
                                const tenants::FileListener& on_file,
                                const std::set<tenants::Fingerprints>& running) {
  DesiredState desired;
  try {
    fill(desired, paths, home, on_file, running);
  } catch (const sys::Error& error) {
    desired.errors.push_back({{}, error});
  } catch (const std::filesystem::filesystem_error& error) {
    desired.errors.push_back({{}, sys::Error(error.what())});
  }
  return desired;
}

}  // namespace ranchshim::shim
