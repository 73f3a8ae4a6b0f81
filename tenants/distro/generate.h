// Turns [kubernetes] and a tenant's limits and ports into k3s or RKE2 settings files.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sys/path.h"
#include "sys/units.h"
#include "tenants/distro/abilities.h"
#include "tenants/distro/profile.h"
#include "tenants/distro/settings.h"

namespace ranchshim::tenants {

// The source of every setting that neither the user nor the tenant file has made.
inline constexpr std::string_view generated_source = "the profile";

// What the user tells the distribution directly. It wins over everything that is generated.
struct UserSettings {
  bool has_config_yaml = false;
  DistroSettings files;
  std::vector<std::string> arguments;
};

struct TenantFacts {
  Role role = Role::server;
  // Any lasting text that differs between tenants.
  std::string seed;
  // Addresses by which clients reach the published API port.
  std::vector<std::string> node_addresses;
  // Nothing while it is yet to be chosen.
  std::optional<std::uint16_t> api_host_port;
  // "FIRST-LAST". Nothing for an adopted cluster, for no range, and while it is yet to be chosen.
  std::optional<std::string> node_ports;
  std::optional<sys::Millicores> cpu_limit;
  // What kubelet counts, whatever the limit.
  sys::Millicores node_cpu;
  // Nothing while it is yet to be chosen.
  std::optional<std::string> tenant_address;
  // Whether anything but its settings hints at other servers of the same cluster.
  bool may_have_peers = false;
  bool has_cgroup_v1 = false;
  Abilities abilities;
  // These win even over the user's own files.
  std::map<std::string, std::string> overrides;
};

struct SettingsFile {
  sys::Path path;  // Relative to the profile's settings directory.
  SettingMap settings;
};

struct GeneratedSettings {
  std::vector<SettingsFile> files;
  // A sentence for each setting that gave way to the user's own.
  std::vector<std::string> overridden;
  // What the distribution will read, the user's own settings included.
  DistroSettings effective;
  // The cluster and service ranges among those.
  std::vector<std::string> inner_ranges;
  // For a k3s that would miss the files: the same settings, to go on its command line.
  SettingMap as_flags;
  // Keys of kubernetes.config that this k3s does not know.
  std::vector<std::string> not_taken;
  bool is_only_server = false;
};

// Throws where the settings could not work, or would leave the distribution waiting for ever.
GeneratedSettings generate_settings(const Profile& profile, const KubernetesConfig& config,
                                    const UserSettings& user, const TenantFacts& facts);

}  // namespace ranchshim::tenants
