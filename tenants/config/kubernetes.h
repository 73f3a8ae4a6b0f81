// `profile` and the [kubernetes] table, as the tenant file has them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tenants/config/value.h"

namespace ranchshim::tenants {

using SettingList = std::vector<std::string>;
using SettingValue = std::variant<bool, std::int64_t, std::string, SettingList>;
// One file's content. A key that ends in '+' adds to the earlier files' value; any other replaces it.
using SettingMap = std::map<std::string, SettingValue>;

enum class LeaderElection { relaxed, off, standard, automatic };

// The [kubernetes] table.
struct KubernetesConfig {
  bool agent = true;
  LeaderElection leader_election = LeaderElection::automatic;
  std::vector<std::string> tls_san;
  std::optional<std::string> advertise_address;
  std::optional<std::string> cluster_cidr;
  std::optional<std::string> service_cidr;
  SettingMap config;
  std::optional<std::string> allow_version;  // "1.21"
  std::optional<bool> share_programs;        // nothing: unless the tenant has extracted its own

  // But for `config`. A leader election of "relaxed" counts as none: it was the default once.
  [[nodiscard]] bool has_server_keys() const {
    return !agent || leader_election == LeaderElection::off || leader_election == LeaderElection::standard ||
           !tls_san.empty() || advertise_address || cluster_cidr || service_cidr;
  }
};

// Throws for a name that `profile` cannot have.
void require_profile_name(std::string_view name);

// Nothing for "auto".
std::optional<std::string> read_profile(const Value& value);
LeaderElection read_leader_election(const Value& value);
std::string read_tls_name(const Value& value);
std::string read_advertise_address(const Value& value);
std::string read_inner_range(const Value& value);
std::string read_minor_version(const Value& value);
SettingMap read_passed_settings(const Value& value);

}  // namespace ranchshim::tenants
