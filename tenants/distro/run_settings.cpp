#include "tenants/distro/run_settings.h"

#include <unistd.h>

#include "sys/files.h"
#include "sys/machine.h"
#include "tenants/distro/continuity.h"
#include "tenants/distro/ports.h"
#include "tenants/distro/upgrade.h"

namespace ranchshim::tenants {
namespace {

// Those that a k3s with these abilities reads.
UserSettings user_settings(const TenantView& tenant, const Abilities& abilities = {}) {
  std::vector<UserFile> files = tenant.user_files;
  std::erase_if(files, [&](const UserFile& file) {
    const bool is_main = file.target == sys::Path(tenant.profile->settings_directory) / settings_file;
    return tenant.unreadable_files || !(is_main ? abilities.reads_config_yaml : abilities.reads_drop_ins);
  });
  UserSettings user = read_user_settings(*tenant.profile, files);
  user.arguments = distribution_arguments(*tenant.profile, tenant.workload.command);
  return user;
}

TenantFacts facts_of(const TenantView& tenant, const cgroups::Ceiling& ceiling) {
  const std::vector<netns::Publication> ports = foreseen_ports(tenant.claims);
  const auto range = tenant.claims.range;
  TenantFacts facts;
  facts.role = tenant.role();
  // Pods' tenants may all be called "default", and then their hostnames differ.
  facts.seed = tenant.name + '/' + tenant.hostname;
  if (const netns::Publication* api = api_publication(ports)) {
    facts.api_host_port = api->host_port;
    if (const auto address = api->host_ip ? api->host_ip : tenant.node_address) {
      facts.node_addresses = {to_string(*address)};
    }
  }
  if (const auto forwarded = range && !tenant.adopted ? netns::forwarded_part(*range) : std::nullopt) {
    facts.node_ports = to_string(*forwarded);
  }
  if (tenant.claims.address) {
    facts.tenant_address = to_string(*tenant.claims.address);
  }
  constexpr netns::Port etcd_peer_port = 2380;
  facts.may_have_peers = std::ranges::count(ports, etcd_peer_port, &netns::Publication::port) > 0 ||
                         tenant.server() || tenant.datastore_endpoint();
  facts.cpu_limit = ceiling.cpu;
  facts.node_cpu = {sys::online_cpus() * 1000};
  return facts;
}

bool cluster_has(const TenantView& tenant, const sys::Path& relative) {
  const auto outside = map_path(tenant.mounts, tenant.places().cluster_dir / relative).outside;
  return outside && sys::stat_path(*outside);
}

bool has_run_before(const TenantView& tenant) {
  return cluster_has(tenant, "server/tls/server-ca.crt") || cluster_has(tenant, "agent/client-kubelet.crt");
}

ClusterHistory history_of(const TenantView& tenant, const std::optional<ClusterRecord>& record,
                          const Abilities& abilities, bool has_config_yaml) {
  // A first start that k3s refused, as for a wrong range, leaves a record but no cluster to keep as it is.
  if (!has_run_before(tenant)) {
    return {};
  }
  if (record) {
    return {.in_use = record->in_use, .withheld = record->withheld};
  }
  // Every k3s that reads a settings file also makes this folder. So the cluster's past shows even where k3s
  // and ranchshim were upgraded together.
  const bool read_no_file =
      !abilities.reads_config_yaml ||
      (tenant.record && tenant.profile->distribution == "k3s" &&
       cluster_has(tenant, "server/tls/server-ca.crt") && !cluster_has(tenant, "server/tls/etcd"));
  const bool missed_our_drop_in = tenant.record && !abilities.reads_drop_ins && has_config_yaml;
  return {.ran_without_settings = read_no_file || missed_our_drop_in, .ran_without_user_files = read_no_file};
}

bool reserves_cpu(const GeneratedSettings& generated) {
  const auto reserved = generated.effective.flag("kubelet-arg", "system-reserved");
  return reserved && reserved->source == generated_source;
}

PinnedSettings pinned_settings(const Profile& profile, const DistroSettings& effective) {
  PinnedSettings pinned;
  for (const std::string_view key : {profile.api_port_setting, std::string_view("data-dir")}) {
    const DistroSettings::Value* const value = effective.last(key);
    pinned[key] = value != nullptr ? value->text : "";
  }
  return pinned;
}

// The flag -d and the variable are folded into data-dir, so that nothing else needs to know of them.
void fold_in_data_dir(TenantView& tenant) {
  const auto variable = tenant.workload.environment.find(std::string(tenant.profile->data_dir_variable));
  if (const DistroSettings::Value* brief = tenant.settings.last("d")) {
    tenant.settings.add({{"data-dir", brief->text}}, "the command line");
  } else if (variable != tenant.workload.environment.end() && !variable->second.empty() &&
             !tenant.settings.has("data-dir")) {
    tenant.settings.add({{"data-dir", variable->second}}, variable->first);
  }
}

}  // namespace

TenantView view_tenant(TenantInputs inputs) {
  TenantView tenant{std::move(inputs)};
  if (!tenant.profile->is_kubernetes()) {
    return tenant;
  }
  tenant.user_files = gather_user_files(*tenant.profile, tenant.mounts);
  UserSettings user;
  try {
    user = user_settings(tenant);
  } catch (const sys::Error& error) {
    if (error.code() != EACCES || ::geteuid() == 0) {
      throw;
    }
    tenant.unreadable_files = error.with_hint("run as root to see how your own settings combine with these");
    user = user_settings(tenant);
  }
  GeneratedSettings asked =
      generate_settings(*tenant.profile, tenant.config.kubernetes, user, facts_of(tenant, {}));
  tenant.settings = std::move(asked.effective);
  tenant.inner_ranges = std::move(asked.inner_ranges);
  tenant.pinned = pinned_settings(*tenant.profile, tenant.settings);
  fold_in_data_dir(tenant);
  return tenant;
}

RunSettings settings_for_run(const TenantView& tenant, const cgroups::Ceiling& ceiling,
                             const SettingsTarget& target) {
  TenantFacts facts = facts_of(tenant, ceiling);
  facts.abilities = Abilities::of(*tenant.profile, target.version);
  facts.has_cgroup_v1 = target.has_cgroup_v1;
  const UserSettings all_user = user_settings(tenant);
  const auto last = peek_cluster_record(tenant.mounts.data_dir);
  const ClusterHistory history = history_of(tenant, last, facts.abilities, all_user.has_config_yaml);
  KubernetesConfig config = tenant.config.kubernetes;
  Continuity continuity = keep_cluster_as_it_is(history, all_user.files, facts.abilities.reads_config_yaml,
                                                tenant.hostname, config, facts);

  RunSettings result{
      generate_settings(*tenant.profile, config,
                        facts.abilities.reads_drop_ins ? all_user : user_settings(tenant, facts.abilities),
                        facts),
      {},
      {}};
  const SettingTexts in_use = settings_in_use(result.generated.effective);
  if (last && has_run_before(tenant)) {
    std::ranges::copy(changes_between(last->in_use, in_use, tenant.hostname),
                      std::back_inserter(continuity.findings));
  }
  result.notices = continuity.findings;
  if (auto change = judge_upgrade(tenant, last, target.version, has_run_before(tenant))) {
    result.notices.push_back(std::move(*change));
  }
  for (const std::string& key : result.generated.not_taken) {
    result.notices.push_back(
        {fmt::format("k3s {} has no setting {}, so it is left out", to_string(*target.version), key),
         "take it out of kubernetes.config, or upgrade k3s"});
  }
  if (all_user.has_config_yaml && !facts.abilities.reads_config_yaml) {
    result.notices.push_back(
        {fmt::format("k3s {} does not read your config.yaml", to_string(*target.version)),
         "move its settings to kubernetes.config"});
  }
  const bool reserved_before = last ? last->reserves_cpu : tenant.record && !history.ran_without_settings;
  if (reserves_cpu(result.generated) && !reserved_before && has_run_before(tenant)) {
    result.notices.push_back(
        {fmt::format(
             "this cluster's node now offers only its CPU limit of {}, so kubelet may evict pods that "
             "request more in all",
             to_string(*facts.cpu_limit)),
         R"(raise the limit; or keep the node's whole CPU with kubernetes.config.kubelet-arg = ["system-reserved=cpu=0"])"});
  }
  if (target.version) {
    result.record = {*target.version, in_use, continuity.withheld, reserves_cpu(result.generated),
                     rancher_version(*tenant.profile, tenant.workload.environment)};
  }
  return result;
}

std::vector<GeneratedFile> settings_files(const TenantView& tenant, const GeneratedSettings& generated) {
  std::map<sys::Path, GeneratedFile> files;
  for (const SettingsFile& file : generated.files) {
    const sys::Path target = tenant.profile->settings_directory / file.path;
    files[target] = {target, to_settings_file(file.settings), 0600};
  }
  for (const UserFile& file : tenant.user_files) {
    // `check` needs no root, and has no use for the text.
    const bool is_closed = ::geteuid() != 0 && ::access(file.source.c_str(), R_OK) != 0;
    if (const auto status = file.is_mounted || is_closed ? std::nullopt : sys::stat_path(file.source)) {
      files[file.target] = {file.target, sys::read_file(file.source), status->st_mode & ACCESSPERMS};
    }
  }
  std::vector<GeneratedFile> list;
  list.reserve(files.size());
  for (auto& [target, file] : files) {
    list.push_back(std::move(file));
  }
  return list;
}

}  // namespace ranchshim::tenants
