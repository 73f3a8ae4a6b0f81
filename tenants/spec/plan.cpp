#include "tenants/spec/plan.h"

#include "tenants/places.h"
#include "tenants/spec/ports.h"
#include "tenants/spec/profile.h"
#include "tenants/spec/redirect.h"

namespace ranchshim::tenants {
namespace {

// Stands for a range that is yet to be picked. No host_port can fall into its forwarded part, as it has none.
constexpr netns::PortRange any_auto_range{65536 - netns::publishing_ports, 65535};

Workload plan_workload(const Config& config, const Host& host) {
  if (!config.workdir && !host.workdir) {
    throw sys::Error("the current directory no longer exists", "change to another, or set workdir");
  }
  Workload workload{config.command, config.workdir ? *config.workdir : *host.workdir, host.environment};
  // They are this launcher's. A ranchshim inside the tenant has its own.
  workload.environment.erase("RANCHSHIM_CONFIG");
  workload.environment.erase("RANCHSHIM_RUNTIME_DIR");
  workload.environment.erase("RANCHSHIM_DELEGATED");
  workload.environment.erase("NOTIFY_SOCKET");
  if (workload.environment.contains("PWD")) {
    workload.environment["PWD"] = workload.workdir;
  }
  for (const auto& [name, value] : config.env) {
    workload.environment[name] = value;
  }
  return workload;
}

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

netns::NetworkSettings plan_network(const Config& config, const Host& host) {
  netns::NetworkSettings settings;
  settings.mtu = config.network.mtu;
  settings.resolvers = config.network.dns.value_or(host.resolv_conf.servers);
  settings.allow_node_ports = config.network.allow_node_ports;
  settings.deny = config.network.deny;
  settings.guards_link = config.security.user_namespace;
  settings.inner_subnets = {netns::parse_subnet(default_cluster_range),
                            netns::parse_subnet(default_service_range)};
  return settings;
}

void check_resources(const Config& config) {
  const cgroups::Limits& limits = config.resources;
  if (limits.memory && limits.memory_reserved && *limits.memory_reserved > *limits.memory) {
    throw config.origins.error("resources.memory_reserved",
                               fmt::format("{} is more than the limit of {}",
                                           to_string(*limits.memory_reserved), to_string(*limits.memory)),
                               "lower it, or raise resources.memory");
  }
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
void accept_new_name(Plan& plan, const std::string& old_name) {
  const sys::Path& data_dir = plan.mounts.data_dir;
  if (plan.config.storage.data_dir && !plan.mounts.in_place && old_name != default_name &&
      data_dir.filename() != plan.name) {
    throw plan.config.origins.error(
        "storage.data_dir", fmt::format("{} holds tenant \"{}\"", data_dir, old_name),
        fmt::format(R"(choose another directory, or set name = "{}"; to rename that tenant, move it to {})",
                    old_name, data_dir.parent_path() / plan.name));
  }
  plan.notices.push_back({fmt::format("the tenant in {} was called \"{}\"", data_dir, old_name),
                          "it keeps that tenant's data and identity under the new name"});
}

}  // namespace

Plan make_plan(const Config& config, const Host& host) {
  check_resources(config);
  Plan plan;
  plan.config = config;
  plan.name = config.name.value_or(std::string(default_name));
  const sys::Path data_dir = choose_data_dir(config, host);
  plan.record = peek_identity(data_dir);
  plan.cluster_record = peek_cluster_record(data_dir);
  plan.profile = &choose_profile(config, plan.record);
  plan.workload = plan_workload(config, host);
  plan.mounts = plan_mounts(config, host, profile_covers(*plan.profile));
  plan.hostname =
      config.hostname.value_or(plan.mounts.in_place && !host.hostname.empty() ? host.hostname : plan.name);
  plan.claims = plan_claims(config, host, plan.name, *plan.profile);
  plan.network = plan_network(config, host);
  plan.resolv_conf = netns::tenant_resolv_conf(host.resolv_conf);
  apply_profile(plan, host);
  plan_redirect(plan);
  plan_supervision(plan, host);
  return plan;
}

void refuse_first_start(Plan& plan, const sys::Error& fault) {
  if (!plan.record) {
    throw fault;
  }
  plan.notices.push_back({fault.what(), fault.hint()});
}

void keep_identity(Plan& plan, const Identity& recorded) {
  if (recorded.name != plan.name) {
    accept_new_name(plan, recorded.name);
  }
  plan.hostname = plan.config.hostname.value_or(recorded.hostname);
  netns::ClaimRequest& request = plan.claims;
  request.address = request.address.value_or(recorded.address);
  if (request.address != recorded.address) {
    plan.notices.push_back(
        {fmt::format("the address changes from {} to {}", to_string(recorded.address),
                     to_string(*request.address)),
         "if anything in the tenant is tied to the old address, put network.address back"});
  }
  if (request.auto_range && !request.range) {
    request.range = recorded.range;
  }
  keep_host_ports(request, recorded);
}

}  // namespace ranchshim::tenants
