#include "tenants/spec/settings.h"

#include <unistd.h>

#include "sys/files.h"
#include "sys/machine.h"
#include "tenants/distro/continuity.h"
#include "tenants/spec/ports.h"

namespace ranchshim::tenants {
namespace {

// Those that a k3s with these abilities reads.
UserSettings user_settings(const Plan& plan, const Abilities& abilities = {}) {
  std::vector<UserFile> files = plan.kubernetes.user_files;
  std::erase_if(files, [&](const UserFile& file) {
    const bool is_main = file.target == sys::Path(plan.profile->settings_directory) / settings_file;
    return !plan.kubernetes.user_files_readable ||
           !(is_main ? abilities.reads_config_yaml : abilities.reads_drop_ins);
  });
  UserSettings user = read_user_settings(*plan.profile, files);
  user.arguments = distribution_arguments(*plan.profile, plan.workload.command);
  return user;
}

TenantFacts facts_of(const Plan& plan, const std::vector<netns::Publication>& ports,
                     std::optional<netns::PortRange> range, const cgroups::Ceiling& ceiling) {
  TenantFacts facts;
  facts.role = role_of(*plan.profile, plan.workload.command);
  // Pods' tenants may all be called "default", and then their hostnames differ.
  facts.seed = plan.name + '/' + plan.hostname;
  if (const netns::Publication* api = api_publication(ports)) {
    facts.api_host_port = api->host_port;
    if (const auto address = api->host_ip ? api->host_ip : plan.kubernetes.node_address) {
      facts.node_addresses = {to_string(*address)};
    }
  }
  if (const auto forwarded = range && !plan.adopted ? netns::forwarded_part(*range) : std::nullopt) {
    facts.node_ports = to_string(*forwarded);
  }
  if (plan.claims.address) {
    facts.tenant_address = to_string(*plan.claims.address);
  }
  constexpr netns::Port etcd_peer_port = 2380;
  facts.may_have_peers =
      std::ranges::count(ports, etcd_peer_port, &netns::Publication::port) > 0 ||
      std::ranges::any_of(std::array{"K3S_URL", "RKE2_URL", "K3S_DATASTORE_ENDPOINT"}, [&](const char* name) {
        const auto found = plan.workload.environment.find(name);
        return found != plan.workload.environment.end() && !found->second.empty();
      });
  facts.cpu_limit = ceiling.cpu;
  facts.node_cpu = {sys::online_cpus() * 1000};
  return facts;
}

bool cluster_has(const Plan& plan, const sys::Path& relative) {
  const auto outside = map_path(plan.mounts, plan.places().cluster_dir / relative).outside;
  return outside && sys::stat_path(*outside);
}

bool has_run_before(const Plan& plan) {
  return cluster_has(plan, "server/tls/server-ca.crt") || cluster_has(plan, "agent/client-kubelet.crt");
}

ClusterHistory history_of(const Plan& plan, const std::optional<ClusterRecord>& record,
                          const Abilities& abilities, bool has_config_yaml) {
  // A first start that k3s refused, as for a wrong range, leaves a record but no cluster to keep as it is.
  if (!has_run_before(plan)) {
    return {};
  }
  if (record) {
    return {.in_use = record->in_use, .withheld = record->withheld};
  }
  // Every k3s that reads a settings file also makes this folder. So the cluster's past shows even where k3s
  // and ranchshim were upgraded together.
  const bool read_no_file =
      !abilities.reads_config_yaml ||
      (plan.record && plan.profile->distribution == "k3s" && cluster_has(plan, "server/tls/server-ca.crt") &&
       !cluster_has(plan, "server/tls/etcd"));
  const bool missed_our_drop_in = plan.record && !abilities.reads_drop_ins && has_config_yaml;
  return {.ran_without_settings = read_no_file || missed_our_drop_in, .ran_without_user_files = read_no_file};
}

bool reserves_cpu(const GeneratedSettings& generated) {
  const auto reserved = generated.effective.flag("kubelet-arg", "system-reserved");
  return reserved && reserved->source == generated_source;
}

RunSettings settle(const Plan& plan, TenantFacts facts, const SettingsTarget& target) {
  facts.abilities = Abilities::of(*plan.profile, target.version);
  facts.has_cgroup_v1 = target.has_cgroup_v1;
  const UserSettings all_user = user_settings(plan);
  const auto last = peek_cluster_record(plan.mounts.data_dir);
  const ClusterHistory history = history_of(plan, last, facts.abilities, all_user.has_config_yaml);
  KubernetesConfig config = plan.config.kubernetes;
  Continuity continuity = keep_cluster_as_it_is(history, all_user.files, facts.abilities.reads_config_yaml,
                                                plan.hostname, config, facts);

  RunSettings result{
      generate_settings(*plan.profile, config, user_settings(plan, facts.abilities), facts), {}, {}};
  const SettingTexts in_use = settings_in_use(result.generated.effective);
  if (last && has_run_before(plan)) {
    std::ranges::copy(changes_between(last->in_use, in_use, plan.hostname),
                      std::back_inserter(continuity.findings));
  }
  for (const Finding& finding : continuity.findings) {
    result.notices.push_back({finding.message, finding.hint});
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
  const bool reserved_before = last ? last->reserves_cpu : plan.record && !history.ran_without_settings;
  if (reserves_cpu(result.generated) && !reserved_before && has_run_before(plan)) {
    result.notices.push_back(
        {fmt::format(
             "this cluster's node now offers only its CPU limit of {}, so kubelet may evict pods that "
             "request more in all",
             to_string(*facts.cpu_limit)),
         R"(raise the limit; or keep the node's whole CPU with kubernetes.config.kubelet-arg = ["system-reserved=cpu=0"])"});
  }
  if (target.version) {
    result.record = {*target.version, in_use, continuity.withheld, reserves_cpu(result.generated)};
  }
  return result;
}

}  // namespace

void probe_user_files(Plan& plan) {
  try {
    static_cast<void>(user_settings(plan));
  } catch (const sys::Error& error) {
    if (error.code() != EACCES || ::geteuid() == 0) {
      throw;
    }
    plan.kubernetes.user_files_readable = false;
    plan.notices.push_back({error.what(), "run as root to see how your own settings combine with these"});
  }
}

PinnedSettings pinned_settings(const Profile& profile, const DistroSettings& effective) {
  PinnedSettings pinned;
  for (const std::string_view key : {profile.api_port_setting, std::string_view("data-dir")}) {
    const DistroSettings::Value* const value = effective.last(key);
    pinned[key] = value != nullptr ? value->text : "";
  }
  return pinned;
}

GeneratedSettings asked_settings(const Plan& plan) {
  return generate_settings(*plan.profile, plan.config.kubernetes, user_settings(plan),
                           facts_of(plan, foreseen_ports(plan), plan.claims.range, {}));
}

RunSettings foreseen_settings(const Plan& plan, const cgroups::Ceiling& ceiling,
                              const SettingsTarget& target) {
  return settle(plan, facts_of(plan, foreseen_ports(plan), plan.claims.range, ceiling), target);
}

RunSettings settings_for_run(const Plan& plan, const Identity& identity, const cgroups::Ceiling& ceiling,
                             const SettingsTarget& target) {
  for (const auto& [key, value] : pinned_settings(*plan.profile, asked_settings(plan).effective)) {
    if (value != plan.kubernetes.pinned.at(key)) {
      throw sys::Error(fmt::format("the setting {} has changed since the launcher started", key),
                       "start the launcher again, so that it plans for the new value");
    }
  }
  return settle(plan, facts_of(plan, identity.ports, identity.range, ceiling), target);
}

std::vector<GeneratedFile> settings_files(const Plan& plan, const GeneratedSettings& generated) {
  std::map<sys::Path, GeneratedFile> files;
  for (const SettingsFile& file : generated.files) {
    const sys::Path target = plan.profile->settings_directory / file.path;
    files[target] = {target, to_settings_file(file.settings), 0600};
  }
  for (const UserFile& file : plan.kubernetes.user_files) {
    if (const auto status = file.is_mounted ? std::nullopt : sys::stat_path(file.source)) {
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
