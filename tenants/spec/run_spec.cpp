#include "tenants/spec/run_spec.h"

#include <algorithm>
#include <chrono>

#include "sys/block_device.h"
#include "tenants/spec/generated.h"

namespace ranchshim::tenants {
namespace {

constexpr std::uint32_t default_failures = 3;
// Nobody asked for a profile's check, and it fails while etcd stalls. It must outlast what the relaxed
// leader election survives, or it would bring back the very restarts that that prevents.
constexpr std::uint32_t default_profile_failures = 18;

netns::NetworkSettings specify_network(const Config& config, const Host& host) {
  netns::NetworkSettings settings;
  settings.mtu = config.network.mtu;
  settings.resolvers = config.network.dns.value_or(host.resolv_conf.servers);
  settings.allow_node_ports = config.network.allow_node_ports;
  settings.deny = config.network.deny;
  settings.max_connections = config.network.max_connections;
  settings.guards_link = config.security.user_namespace;
  settings.inner_subnets = default_inner_subnets();
  return settings;
}

HealthSpec specify_health(const HealthConfig& config) {
  return {.checks = config.checks.value_or(std::vector<Check>{}),
          .is_profiles = !config.checks,
          .period = config.period,
          .timeout = config.timeout,
          .failures = config.failures.value_or(config.checks ? default_failures : default_profile_failures),
          .start_timeout = config.start_timeout};
}

RunSpec specify_without_profile(const Host& host, const Reservation& reservation, const TenantInputs& inputs,
                                const RunLimits& limits) {
  const Config& config = inputs.config;
  RunSpec spec{.name = reservation.name,
               .hostname = reservation.hostname,
               .workload = inputs.workload,
               .secrets = config.env,
               .mounts = inputs.mounts,
               .limits = limits.effective,
               .network = specify_network(config, host),
               .security = config.security,
               .health = specify_health(config.health),
               .stop_timeout = config.lifecycle.stop_timeout};
  if (spec.limits.io_max) {
    spec.limits.io_disk = sys::disk_holding(spec.mounts.data_dir).value_or("");
  }
  if (const auto& identity = reservation.identity) {
    spec.files = generated_files(*identity, host.resolv_conf);
    spec.shadow_files = shadow_files(*identity, limits.ceiling);
    spec.ids = identity->ids;
  }
  return spec;
}

void add_cluster(ClusterRun run, RunSpec& spec) {
  spec.workload = std::move(run.workload);
  spec.exec_environment = std::move(run.exec_environment);
  spec.runtime = std::move(run.runtime);
  spec.stale_files = std::move(run.stale_files);
  spec.mounts = std::move(run.mounts);
  std::ranges::move(run.files, std::back_inserter(spec.files));
  spec.network.inner_subnets = std::move(run.inner_subnets);
  if (spec.health.is_profiles) {
    spec.health.checks = std::move(run.checks);
    spec.health.start_checks = std::move(run.start_checks);
  }
  spec.cluster = std::move(run.spec);
  spec.notices = std::move(run.notices);
}

void hide_data(MountPlan& mounts) {
  for (Mount& cover : mounts.covers) {
    if (cover.has_source()) {
      cover = {.kind = Mount::Kind::fresh, .target = cover.target, .mode = cover.mode};
    }
  }
  for (Volume& volume : mounts.volumes) {
    volume.read_only = true;
  }
}

}  // namespace

RunLimits RunLimits::under(const cgroups::Home& home, const cgroups::Limits& asked) {
  const cgroups::Limits effective = home.effective(asked);
  return {effective, home.ceiling(effective), home.mode() != cgroups::Mode::v2};
}

RunSpec specify(const Config& config, const Host& host, const Reservation& reservation,
                const RunLimits& limits, const std::optional<Version>& version,
                const std::optional<SharedPrograms>& programs) {
  TenantInputs inputs = reservation.inputs(config, host);
  RunSpec spec = specify_without_profile(host, reservation, inputs, limits);
  if (reservation.profile->is_kubernetes()) {
    add_cluster(specify_cluster(std::move(inputs), reservation.cluster.pinned, limits.ceiling,
                                {version, limits.has_cgroup_v1}, programs),
                spec);
  }
  if (!config.workdir && !host.workdir) {
    spec.notices.push_back(
        {"the directory that ranchshim was started in is gone, so the workload starts in /",
         "set workdir to choose another"});
  }
  return spec;
}

std::optional<RunSpec> specify_version_query(const Config& config, const Host& host,
                                             const Reservation& reservation, const RunLimits& limits) {
  const TenantInputs inputs = reservation.inputs(config, host);
  auto command = version_command(inputs);
  if (!command) {
    return std::nullopt;
  }
  RunSpec spec = specify_without_profile(host, reservation, inputs, limits);
  spec.workload.command = std::move(command->words);
  spec.workload.workdir = "/";
  spec.mounts = std::move(command->mounts);
  // Putting files under their first quota can take longer than a query may.
  spec.mounts.disk_limit.reset();
  spec.health.start_timeout = std::chrono::seconds(command->is_script ? 5 : 60);
  if (command->is_script) {
    hide_data(spec.mounts);
  }
  return spec;
}

}  // namespace ranchshim::tenants
