#include "tenants/distro/continuity.h"

#include <array>

namespace ranchshim::tenants {
namespace {

constexpr const char* node_ports_key = "service-node-port-range";
constexpr const char* api_server_flags = "kube-apiserver-arg";
// Stands for any NodePort range that follows from network.port_range: that is no request to change it.
constexpr const char* from_port_range = "network.port_range";

// What a cluster's Services, pods and Node are tied to.
constexpr std::array<const char*, 4> recorded_keys{"cluster-cidr", "service-cidr", node_ports_key,
                                                   "node-name"};
// These would give it another datastore, identity or pod network.
constexpr auto other_lasting_keys = std::to_array<const char*>(
    {"cluster-dns", "cluster-domain", "cluster-init", "data-dir", "datastore-endpoint", "flannel-backend",
     "secrets-encryption", "server", "token", "token-file", "with-node-id"});

std::string default_of(std::string_view key, const std::string& hostname) {
  return key == "cluster-cidr"   ? default_cluster_range
         : key == "service-cidr" ? default_service_range
         : key == node_ports_key ? "30000-32767"
                                 : hostname;
}

std::optional<std::string> value_in(const DistroSettings& settings, const std::string& key) {
  // The API server's own flag wins over k3s's.
  if (const auto flag = key == node_ports_key ? settings.flag(api_server_flags, key) : std::nullopt) {
    return flag->text;
  }
  const SettingList items = settings.items(key);
  return items.empty() ? std::nullopt : std::optional(fmt::to_string(fmt::join(items, ",")));
}

class Keeper {
 public:
  Keeper(const ClusterHistory& history, KubernetesConfig& config) : history_(history), config_(config) {}

  void review_tenant_file(const std::string& key) {
    const auto asked = asked_in_tenant_file(key);
    // The record must not hold a secret.
    const bool is_secret = key == "token" || key == "datastore-endpoint";
    if (!asked || !withholds(key, is_secret ? "(hidden)" : *asked, history_.ran_without_settings)) {
      return;
    }
    config_.config.erase(key);
    if (key == "cluster-cidr" || key == "service-cidr") {
      (key == "cluster-cidr" ? config_.cluster_cidr : config_.service_cidr).reset();
    }
    for (const std::string& list : {std::string(api_server_flags), std::string(api_server_flags) + "+"}) {
      if (const auto flags = config_.config.find(list); flags != config_.config.end()) {
        SettingList kept = as_list(flags->second);
        std::erase_if(kept, [&](const std::string& flag) { return flag_name(flag) == key; });
        flags->second = kept;
      }
    }
    warn(key, "the tenant file");
  }

  [[nodiscard]] std::optional<std::string> asked_in_tenant_file(const std::string& key) const {
    DistroSettings passed;
    passed.add(config_.config, "kubernetes.config");
    const auto value = value_in(passed, key);
    return value                   ? value
           : key == "cluster-cidr" ? config_.cluster_cidr
           : key == "service-cidr" ? config_.service_cidr
                                   : std::nullopt;
  }

  // `name` is the key, and its source where that is not the tenant file.
  bool withholds(const std::string& name, const std::string& asked, bool has_never_arrived) {
    const auto earlier = history_.withheld.find(name);
    if (!has_never_arrived && (earlier == history_.withheld.end() || earlier->second != asked)) {
      return false;
    }
    result.withheld[name] = asked;
    return true;
  }

  void warn(std::string_view key, std::string_view source) {
    result.findings.push_back(
        {fmt::format("{} from {} is left out: this cluster has always run without it", key, source),
         fmt::format("remove that setting; or, to change the cluster, take {} out of \"withheld\" in "
                     ".ranchshim/cluster.json",
                     key)});
  }

  Continuity result;

 private:
  const ClusterHistory& history_;
  KubernetesConfig& config_;
};

}  // namespace

Continuity keep_cluster_as_it_is(const ClusterHistory& history, const DistroSettings& user_files,
                                 bool reads_user_files, const std::string& hostname, KubernetesConfig& config,
                                 TenantFacts& facts) {
  Keeper keeper(history, config);
  for (const char* key : other_lasting_keys) {
    keeper.review_tenant_file(key);
  }
  if (keeper.withholds(from_port_range, "*", history.ran_without_settings)) {
    facts.node_ports.reset();
  }
  for (const std::string key : recorded_keys) {
    keeper.review_tenant_file(key);
    const auto earlier = history.in_use.find(key);
    const bool is_asked = keeper.asked_in_tenant_file(key) || (key == node_ports_key && facts.node_ports);
    const auto user = value_in(user_files, key);
    const bool user_value_is_withheld =
        user &&
        keeper.withholds(key + " in config.yaml", *user, !reads_user_files || history.ran_without_user_files);
    if (user_value_is_withheld && reads_user_files) {
      facts.overrides[key] = earlier != history.in_use.end() ? earlier->second : default_of(key, hostname);
      keeper.warn(key, "your config.yaml");
    } else if (!is_asked && earlier != history.in_use.end() && key == node_ports_key) {
      facts.node_ports = earlier->second;
    } else if (!is_asked && earlier != history.in_use.end()) {
      config.config[key] = earlier->second;
    }
  }
  return std::move(keeper.result);
}

SettingTexts settings_in_use(const DistroSettings& effective) {
  SettingTexts in_use;
  for (const char* key : recorded_keys) {
    if (const auto value = value_in(effective, key)) {
      in_use[key] = *value;
    }
  }
  return in_use;
}

std::vector<Finding> changes_between(const SettingTexts& before, const SettingTexts& after,
                                     const std::string& hostname) {
  std::vector<Finding> findings;
  for (const char* key : recorded_keys) {
    const auto value = [&](const SettingTexts& texts) {
      return texts.contains(key) ? texts.at(key) : default_of(key, hostname);
    };
    if (value(before) != value(after)) {
      findings.push_back(
          {fmt::format("the cluster's {} changes from {} to {}", key, value(before), value(after)),
           "what was made under the old value keeps it and may stop working; if you did not "
           "mean this, put it back"});
    }
  }
  return findings;
}

}  // namespace ranchshim::tenants
