#include "tenants/distro/generate.h"

#include <algorithm>

#include "sys/error.h"

namespace ranchshim::tenants {
namespace {

constexpr std::string_view passed_through = "kubernetes.config";
// Drop-ins are read by name, and a later plain key would replace our lists.
constexpr std::string_view drop_in = "zz-ranchshim.yaml";

bool is_flag_list(std::string_view key) {
  return key.ends_with("-arg");
}

// Collects settings from the strongest source to the weakest, and drops those already made.
class Collector {
 public:
  Collector(const UserSettings& user, const TenantFacts& facts)
      : user_(user), facts_(facts), effective_(user.files) {
    for (const auto& [key, value] : facts.overrides) {
      overrides_[key] = value;
    }
    effective_.add(overrides_, generated_source);
    effective_.add_arguments(user.arguments);
  }

  [[nodiscard]] const DistroSettings& effective() const { return effective_; }

  void set(const std::string& key, const SettingValue& value, std::string_view source = generated_source) {
    if (const DistroSettings::Value* earlier = effective_.last(key)) {
      give_way(key, earlier->source);
      return;
    }
    if (!is_taken(key, source)) {
      return;
    }
    single_[key] = value;
    effective_.add({{key, value}}, source);
  }

  void append(const std::string& key, const SettingList& entries,
              std::string_view source = generated_source) {
    if (!is_taken(key, source)) {
      return;
    }
    for (const std::string& entry : entries) {
      appended_[key].push_back(entry);
      effective_.add({{key + "+", entry}}, source);
    }
  }

  // Adds the flags only if none of the `rivals` is set: flags that depend on each other must not mix.
  void add_flags(const std::string& key, const SettingList& entries,
                 std::initializer_list<std::string_view> rivals, std::string_view source = generated_source) {
    for (const std::string_view rival : rivals) {
      // One source may repeat a flag.
      if (const auto earlier = effective_.flag(key, rival); earlier && earlier->source != source) {
        give_way(fmt::format("{} {}", key, rival), earlier->source);
        return;
      }
    }
    append(key, entries, source);
  }

  void give_way(std::string_view what, std::string_view source) {
    overridden_.push_back(fmt::format("{} is left as {} sets it", what, source));
  }

  // Rancher 2.5 reads config.yaml alone, so a drop-in gets only what config.yaml cannot take.
  [[nodiscard]] std::vector<SettingsFile> files() const {
    SettingsFile plain{settings_file, {}};
    SettingsFile last{sys::Path(drop_in_folder) / drop_in, {}};
    (user_.has_config_yaml ? last : plain).settings = single_;
    for (const auto& [key, entries] : appended_) {
      if (user_.has_config_yaml || user_.files.mentions(key)) {
        last.settings[key + "+"] = entries;
      } else {
        plain.settings[key] = entries;
      }
    }
    last.settings.insert(overrides_.begin(), overrides_.end());
    std::vector<SettingsFile> files{plain, last};
    std::erase_if(files, [](const SettingsFile& file) { return file.settings.empty(); });
    return files;
  }

  [[nodiscard]] SettingMap flags() const {
    const Abilities& abilities = facts_.abilities;
    if (abilities.reads_drop_ins || (abilities.reads_config_yaml && !user_.has_config_yaml)) {
      return {};
    }
    SettingMap flags = single_;
    flags.insert(appended_.begin(), appended_.end());
    flags.insert(overrides_.begin(), overrides_.end());
    return flags;
  }

  [[nodiscard]] const std::vector<std::string>& overridden() const { return overridden_; }
  [[nodiscard]] const std::vector<std::string>& not_taken() const { return not_taken_; }

 private:
  bool is_taken(const std::string& key, std::string_view source) {
    const bool is_known = facts_.abilities.takes(key, facts_.role);
    if (!is_known && source == passed_through) {
      not_taken_.push_back(key);
    }
    return is_known;
  }

  const UserSettings& user_;
  const TenantFacts& facts_;
  SettingMap overrides_;
  std::vector<std::string> not_taken_;
  DistroSettings effective_;
  SettingMap single_;
  std::map<std::string, SettingList> appended_;
  std::vector<std::string> overridden_;
};

void pass_through(Collector& settings, const SettingMap& config) {
  for (const auto& [written_key, value] : config) {
    const bool appends = written_key.ends_with('+');
    const std::string key = written_key.substr(0, written_key.size() - (appends ? 1 : 0));
    if (is_flag_list(key)) {
      for (const std::string& entry : as_list(value)) {
        settings.add_flags(key, {entry}, {flag_name(entry)}, passed_through);
      }
    } else if (appends || key == "tls-san") {
      settings.append(key, as_list(value), passed_through);
    } else {
      settings.set(key, value, passed_through);
    }
  }
}

// A second server must reach etcd's peer port, or share an external datastore.
bool is_only_server(const DistroSettings& effective, const TenantFacts& facts) {
  return facts.role == Role::server && !facts.may_have_peers && !effective.has("server") &&
         !effective.has("s") && !effective.has("datastore-endpoint");
}

void add_leader_election(Collector& settings, LeaderElection election, const Abilities& abilities) {
  if (election == LeaderElection::standard) {
    return;
  }
  // A restarted component waits out its predecessor's lease, so a longer one is not simply better.
  const SettingList relaxed{"leader-elect-lease-duration=60s", "leader-elect-renew-deadline=50s",
                            "leader-elect-retry-period=5s"};
  for (const char* key :
       {"kube-controller-manager-arg", "kube-scheduler-arg", "kube-cloud-controller-manager-arg"}) {
    // Without an election it starts at once, and kills k3s unless the API server is healthy within 10 s. No
    // pod waits for it.
    const bool needs_delay =
        key == std::string_view("kube-cloud-controller-manager-arg") && !abilities.cloud_controller_waits;
    if (election == LeaderElection::off) {
      settings.add_flags(key, {"leader-elect=false"}, {"leader-elect"});
    } else if (election == LeaderElection::automatic && !needs_delay) {
      // Whoever tunes an election wants one.
      settings.add_flags(key, {"leader-elect=false"},
                         {"leader-elect", "leader-elect-lease-duration", "leader-elect-renew-deadline",
                          "leader-elect-retry-period"});
    } else {
      settings.add_flags(
          key, relaxed,
          {"leader-elect-lease-duration", "leader-elect-renew-deadline", "leader-elect-retry-period"});
    }
  }
}

void add_cpu_reservation(Collector& settings, const TenantFacts& facts) {
  if (!facts.cpu_limit || *facts.cpu_limit >= facts.node_cpu) {
    return;
  }
  // Reservations add up, and kubelet dies when they exceed the capacity.
  const auto other = settings.effective().flag("kubelet-arg", "kube-reserved");
  if (other && other->text.find("cpu") != std::string::npos) {
    settings.give_way("the CPU reservation", other->source);
    return;
  }
  const std::uint64_t reserved = facts.node_cpu.count - facts.cpu_limit->count;
  settings.add_flags("kubelet-arg", {fmt::format("system-reserved=cpu={}m", reserved)},
                     {"system-reserved", "reserved-cpus", "config", "config-dir"});
}

void add_advertisement(Collector& settings, const Profile& profile, const std::string& address,
                       std::optional<std::uint16_t> port) {
  settings.set("advertise-address", address);
  if (profile.can_advertise_port && port) {
    settings.set("advertise-port", std::int64_t{*port});
  } else if (!profile.can_advertise_port && port != api_port) {
    throw sys::Error(
        fmt::format("cannot advertise {}: {} always advertises port {}", address, profile.name, api_port),
        fmt::format("publish it as api = {{ port = {0}, host_port = {0} }}, with a host_ip for each tenant",
                    api_port));
  }
}

// The `kubernetes` Service leads to the advertised address, and at any but the tenant's own the API is on its
// published port.
void follow_advertised_address(Collector& settings, const TenantFacts& facts) {
  const DistroSettings& effective = settings.effective();
  const auto flag = effective.flag("kube-apiserver-arg", "advertise-address");
  SettingList advertised = flag ? SettingList{flag->text} : effective.items("advertise-address");
  if (advertised.empty()) {
    advertised = effective.items("node-external-ip");
  }
  // All its agents are outside, where the tenant's own address leads nowhere.
  if (advertised.empty() && effective.is_on("disable-agent") && !facts.node_addresses.empty()) {
    advertised = facts.node_addresses;
    settings.set("advertise-address", advertised.front());
  }
  if (!advertised.empty() && advertised.front() != facts.tenant_address && facts.api_host_port) {
    settings.set("advertise-port", std::int64_t{*facts.api_host_port});
  }
}

// FNV-1a: std::hash may change between builds.
std::uint32_t snapshot_minute(std::string_view seed) {
  std::uint32_t hash = 2166136261U;
  for (const char letter : seed) {
    hash = (hash ^ static_cast<unsigned char>(letter)) * 16777619U;
  }
  return hash % 60;
}

void add_tls_names(Collector& settings, const SettingList& names) {
  for (const std::string& name : names) {
    const auto known = settings.effective().all("tls-san");
    if (std::ranges::find(known, name, &DistroSettings::Value::text) == known.end()) {
      settings.append("tls-san", {name});
    }
  }
}

void add_server_settings(Collector& settings, const Profile& profile, const KubernetesConfig& config,
                         const TenantFacts& facts) {
  if (!config.agent) {
    settings.set("disable-agent", true, "kubernetes.agent");
  }
  if (settings.effective().is_on("disable-agent") && profile.agent_reason.empty() &&
      facts.abilities.has_egress_selector) {
    // With no pod network of its own, the API server reaches webhooks through the agents' tunnels.
    settings.set("egress-selector-mode", "cluster");
  }
  const bool needs_election =
      config.leader_election == LeaderElection::automatic && !is_only_server(settings.effective(), facts);
  add_leader_election(settings, needs_election ? LeaderElection::relaxed : config.leader_election,
                      facts.abilities);
  add_tls_names(settings, config.tls_san);
  add_tls_names(settings, facts.node_addresses);
  if (config.advertise_address) {
    add_tls_names(settings, {*config.advertise_address});
    add_advertisement(settings, profile, *config.advertise_address, facts.api_host_port);
  } else if (profile.can_advertise_port) {
    follow_advertised_address(settings, facts);
  }
  if (config.cluster_cidr) {
    settings.set("cluster-cidr", *config.cluster_cidr);
  }
  if (config.service_cidr) {
    settings.set("service-cidr", *config.service_cidr);
  }
  if (const auto* user_range = settings.effective().last("service-node-port-range")) {
    settings.give_way("service-node-port-range", user_range->source);
  } else if (facts.node_ports) {
    // Not k3s's own key of this name: k3s 1.19, in Rancher 2.5, lacks it and would die of it.
    settings.add_flags("kube-apiserver-arg", {"service-node-port-range=" + *facts.node_ports},
                       {"service-node-port-range"});
  }
  settings.set("etcd-snapshot-schedule-cron", fmt::format("{} */12 * * *", snapshot_minute(facts.seed)));
}

sys::Error node_needed(const Profile& profile, std::string_view setting, std::string_view source) {
  const bool can_drop_agent = profile.agent_reason.empty();
  return sys::Error(
      fmt::format("cannot run without a node ({} in {}): {}", setting, source,
                  can_drop_agent ? "k3s would wait for its own node for ever" : profile.agent_reason),
      std::string(can_drop_agent ? "remove that setting, and set kubernetes.agent = false"
                                 : profile.agent_remedy));
}

void require_node(const Profile& profile, const KubernetesConfig& config, const DistroSettings& effective) {
  const bool agentless = effective.is_on("disable-agent");
  if (!profile.agent_reason.empty() && !config.agent) {
    throw node_needed(profile, "agent = false", "[kubernetes]");
  }
  if (!profile.agent_reason.empty() && agentless && config.config.contains("disable-agent")) {
    throw node_needed(profile, "disable-agent", passed_through);
  }
  const auto registers = effective.flag("kubelet-arg", "register-node");
  if (!agentless && registers && parse_go_bool(registers->text) == false) {
    throw node_needed(profile, "register-node=false", registers->source);
  }
}

void require_only_agent_keys(const KubernetesConfig& config) {
  if (config.has_server_keys()) {
    throw sys::Error("cannot apply [kubernetes] to an agent: every key but config is for a server",
                     "move those keys to the server's tenant file");
  }
}

std::vector<std::string> inner_ranges(const DistroSettings& effective) {
  std::vector<std::string> ranges;
  for (const auto& [key, fallback] :
       {std::pair{"cluster-cidr", default_cluster_range}, {"service-cidr", default_service_range}}) {
    const SettingList items = effective.has(key) ? effective.items(key) : SettingList{fallback};
    ranges.insert(ranges.end(), items.begin(), items.end());
  }
  return ranges;
}

}  // namespace

GeneratedSettings generate_settings(const Profile& profile, const KubernetesConfig& config,
                                    const UserSettings& user, const TenantFacts& facts) {
  Collector settings(user, facts);
  const DistroSettings& effective = settings.effective();
  pass_through(settings, config.config);
  if (facts.role == Role::server) {
    add_server_settings(settings, profile, config, facts);
    require_node(profile, config, effective);
  } else {
    // An agent dies of a server's key in its config.yaml.
    require_only_agent_keys(config);
  }
  if (!effective.is_on("disable-agent")) {
    // The limit is host-wide. A kube-proxy in a pod would not even see the file that shadows it.
    settings.add_flags("kube-proxy-arg", {"conntrack-max-per-core=0"}, {"conntrack-max-per-core"});
    add_cpu_reservation(settings, facts);
    if (facts.has_cgroup_v1 && facts.abilities.refuses_cgroup_v1) {
      settings.add_flags("kubelet-arg", {"fail-cgroupv1=false"}, {"fail-cgroupv1"});
    }
  }
  return {.files = settings.files(),
          .overridden = settings.overridden(),
          .effective = effective,
          .inner_ranges = inner_ranges(effective),
          .as_flags = settings.flags(),
          .not_taken = settings.not_taken(),
          .is_only_server = is_only_server(effective, facts)};
}

}  // namespace ranchshim::tenants
