#include "tenants/spec/reservation.h"

#include <algorithm>

#include "tenants/distro/ports.h"
#include "tenants/distro/volume.h"
#include "tenants/places.h"
#include "tenants/spec/container_volumes.h"
#include "tenants/spec/mounts.h"
#include "tenants/spec/policy.h"
#include "tenants/state/locations.h"
#include "tenants/state/vetting.h"

namespace ranchshim::tenants {
namespace {

Workload plan_workload(const Config& config, const Host& host, const Profile& profile) {
  Workload workload{config.command, config.workdir.value_or(host.workdir.value_or("/")), host.environment,
                    !config.workdir};
  // They are this launcher's. A ranchshim inside the tenant has its own.
  workload.environment.erase("RANCHSHIM_CONFIG");
  workload.environment.erase("RANCHSHIM_RUNTIME_DIR");
  workload.environment.erase("RANCHSHIM_DELEGATED");
  workload.environment.erase("NOTIFY_SOCKET");
  std::erase_if(workload.environment,
                [&](const auto& variable) { return profile.removes_variable(variable.first); });
  if (workload.environment.contains("PWD")) {
    workload.environment["PWD"] = workload.workdir;
  }
  for (const auto& [name, value] : config.env) {
    workload.environment[name] = value;
  }
  return workload;
}

// Stands for a range that is yet to be picked. No host_port can fall into its forwarded part, as it has none.
constexpr netns::PortRange any_auto_range{65536 - netns::publishing_ports, 65535};

std::vector<netns::Publication> plan_publications(const Config& config, const Profile& profile) {
  std::vector<netns::Publication> publications = profile_publications(profile, config);
  for (const PublishEntry& entry : config.network.publish) {
    if (entry.enabled) {
      publications.push_back({entry.name, entry.protocol, entry.port, entry.host_port, entry.host_ip});
    }
  }
  return publications;
}

netns::ClaimRequest plan_claims(const Config& config, const Host& host, const std::string& name,
                                const Profile& profile) {
  const NetworkConfig& network = config.network;
  netns::ClaimRequest request;
  request.tenant = name;
  request.pool = network.pool.value_or(netns::default_pool);
  request.address = network.address;
  request.range = network.range;
  request.auto_range =
      network.range_choice == RangeChoice::automatic ||
      (network.range_choice == RangeChoice::unset && (host.on_host_network || host.one_of_many));
  request.publications = plan_publications(config, profile);
  // Refuses ports that clash, or that no range of this size can hold.
  try {
    netns::assign_host_ports(request.publications, request.auto_range ? any_auto_range : request.range);
  } catch (const sys::Error& error) {
    throw config.origins.error("network.publish", error.what(), error.hint());
  }
  return request;
}

// A port keeps the number that it was given, as long as that is still one of the tenant's to give.
void keep_host_ports(netns::ClaimRequest& request, const Identity& recorded) {
  if (!request.range) {
    return;
  }
  const auto forwarded = netns::forwarded_part(*request.range);
  for (const netns::Publication& old : recorded.ports) {
    const netns::Port port = old.host_port.value();
    const bool available =
        request.range->contains(port) && !(forwarded && forwarded->contains(port)) &&
        std::none_of(request.publications.begin(), request.publications.end(),
                     [&](const netns::Publication& other) { return other.host_port == port; });
    for (netns::Publication& publication : request.publications) {
      if (available && publication.name == old.name && !publication.host_port) {
        publication.host_port = port;
      }
    }
  }
}

// A copied tenant file that still names the original's directory must not serve the original's cluster.
Finding accept_new_name(const Config& config, const Reservation& reservation, const std::string& old_name) {
  const sys::Path& data_dir = reservation.storage.data_dir;
  if (config.storage.data_dir && !reservation.storage.in_place && old_name != default_name &&
      data_dir.filename() != reservation.name) {
    throw config.origins.error(
        "storage.data_dir", fmt::format("{} holds tenant \"{}\"", data_dir, old_name),
        fmt::format(R"(choose another directory, or set name = "{}"; to rename that tenant, move it to {})",
                    old_name, data_dir.parent_path() / reservation.name));
  }
  return {fmt::format("the tenant in {} was called \"{}\"", data_dir, old_name),
          "it keeps that tenant's data and identity under the new name"};
}

// Settles what the configuration leaves open with what the tenant had before.
void keep_identity(const Config& config, const Identity& recorded, Reservation& reservation) {
  if (recorded.name != reservation.name) {
    reservation.notices.push_back(accept_new_name(config, reservation, recorded.name));
  }
  reservation.hostname = config.hostname.value_or(recorded.hostname);

  netns::ClaimRequest& request = reservation.claims;
  request.address = request.address.value_or(recorded.address);
  if (request.address != recorded.address) {
    reservation.notices.push_back(
        {fmt::format("the address changes from {} to {}", to_string(recorded.address),
                     to_string(*request.address)),
         "if anything in the tenant is tied to the old address, put network.address back"});
  }
  if (request.auto_range && !request.range) {
    request.range = recorded.range;
  }
  keep_host_ports(request, recorded);
}

void apply_profile(const Config& config, const Host& host, Reservation& reservation) {
  std::vector<Finding> findings = explain_volume_choices(reservation.storage);
  ClusterReservation reserved = reserve_cluster(reservation.inputs(config, host), findings);
  reservation.hostname = std::move(reserved.hostname);
  reservation.claims = std::move(reserved.claims);
  reservation.storage.first_files = std::move(reserved.first_files);
  reservation.cluster = std::move(reserved.cluster);
  reservation.requirements = std::move(reserved.requirements);
  for (Finding& finding : findings) {
    if (finding.refuses) {
      reservation.refusal = std::move(finding);
    } else {
      reservation.notices.push_back(std::move(finding));
    }
  }
}

}  // namespace

Reservation Reservation::granted(const Identity& claimed) const {
  Reservation result = *this;
  result.identity = claimed;
  result.claims.address = claimed.address;
  result.claims.range = claimed.range;
  result.claims.publications = claimed.ports;
  return result;
}

bool Reservation::suits(const Reservation& wanted) const {
  const auto is_held = [&](const netns::Publication& port) {
    return std::ranges::any_of(claims.publications, [&](const netns::Publication& held) {
      return held.name == port.name && held.port == port.port &&
             port.host_port.value_or(*held.host_port) == held.host_port;
    });
  };
  return profile == wanted.profile && cluster.pinned == wanted.cluster.pinned &&
         cluster.cluster_dir == wanted.cluster.cluster_dir &&
         cluster.external_datastore == wanted.cluster.external_datastore &&
         claims.publications.size() == wanted.claims.publications.size() &&
         std::ranges::all_of(wanted.claims.publications, is_held);
}

TenantInputs Reservation::inputs(const Config& config, const Host& host) const {
  MountPlan mounts = storage;
  mounts.disk_limit = config.disk_limit;
  return {.config = config,
          .profile = profile,
          .record = record,
          .name = name,
          .hostname = hostname,
          .workload = plan_workload(config, host, *profile),
          .mounts = std::move(mounts),
          .claims = claims,
          .node_address = host.address,
          .adopted = cluster.adopted,
          .cluster_dir = cluster.cluster_dir,
          .may_share_programs = !host.in_container || host.one_of_many};
}

std::string name_of(const Config& config) {
  return config.name.value_or(std::string(default_name));
}

void require_consistent_limits(const Config& config) {
  const cgroups::Limits& limits = config.resources;
  if (limits.memory && limits.memory_reserved && *limits.memory_reserved > *limits.memory) {
    throw config.origins.error("resources.memory_reserved",
                               fmt::format("{} is more than the limit of {}",
                                           to_string(*limits.memory_reserved), to_string(*limits.memory)),
                               "lower it, or raise resources.memory");
  }
}

Reservation reserve(const Config& config, const Host& host, const StoredState& stored) {
  require_consistent_limits(config);
  Reservation reservation;
  reservation.name = name_of(config);
  reservation.record = stored.record;
  reservation.notices = config.warnings;
  reservation.profile = &choose_profile(config, stored.record);
  reservation.storage = plan_mounts(config, host, stored, *reservation.profile);
  reservation.hostname = config.hostname.value_or(
      reservation.storage.in_place && !host.hostname.empty() ? host.hostname : reservation.name);
  reservation.claims = plan_claims(config, host, reservation.name, *reservation.profile);
  if (stored.record) {
    keep_identity(config, *stored.record, reservation);
  }
  if (auto finding = judge_gate(config, host)) {
    reservation.notices.push_back(std::move(*finding));
  }
  apply_profile(config, host, reservation);
  return reservation;
}

void require_no_data_elsewhere(const Config& config, const Host& host, const Reservation& reservation) {
  const sys::Path& data_dir = reservation.storage.data_dir;
  if (holds_a_tenant(data_dir)) {
    return;
  }
  if (const auto noted = host.in_container ? std::nullopt : noted_location(reservation.name)) {
    throw sys::Error(
        *noted == data_dir
            ? fmt::format("it would start empty: {} held its data, and now holds no tenant", data_dir)
            : fmt::format("it would start empty in {}, while its data was last in {}", data_dir, *noted),
        fmt::format(
            "{}; or, to start anew, forget that tenant first: ranchshim remove {}",
            *noted == data_dir ? "mount that volume" : fmt::format("set storage.data_dir = \"{}\"", *noted),
            reservation.name));
  }
  if (config.storage.data_dir) {
    return;
  }
  for (const sys::Path& other :
       {sys::Path(data_mount_point), sys::Path(default_data_parent) / reservation.name}) {
    if (const auto identity = peek_identity(other); identity && identity->name == reservation.name) {
      throw sys::Error(fmt::format("it would start empty in {}, while its data is in {}", data_dir, other),
                       fmt::format("set storage.data_dir = \"{}\"", other))
          .about("storage.data_dir");
    }
  }
  // On a host, a cluster there is the host's own.
  if (host.in_container && !host.one_of_many && !reservation.storage.in_place &&
      !holds_a_tenant(data_mount_point) && datastore_in(data_mount_point).holds_cluster()) {
    throw sys::Error(
        fmt::format("it would start empty in {}, while {} holds a cluster", data_dir, data_mount_point),
        fmt::format(R"(to adopt that, set storage.data_dir = "{}"; to start empty, set it to "{}")",
                    data_mount_point, data_dir))
        .about("storage.data_dir");
  }
}

}  // namespace ranchshim::tenants
