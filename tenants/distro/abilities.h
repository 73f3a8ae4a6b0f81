// What each version of k3s and RKE2 takes. One of unknown version is taken for a recent one.
#pragma once

#include <optional>
#include <string_view>

#include "tenants/distro/version.h"

namespace ranchshim::tenants {

struct Abilities {
  bool reads_config_yaml = true;
  bool reads_drop_ins = true;
  bool has_egress_selector = true;
  // Whether its cloud controller is started only once the API server is healthy.
  bool cloud_controller_waits = true;
  bool refuses_cgroup_v1 = false;
  // Go has it since 1.19, with which every release of Kubernetes 1.25 and later is built.
  bool knows_gomemlimit = true;

  static Abilities of(const Profile& profile, const std::optional<Version>& version);

  // A k3s that reads no file dies of a flag that it lacks, so its flags are listed.
  [[nodiscard]] bool takes(std::string_view key, Role role) const;
};

// The variable through which k3s takes a secret setting, which on a command line anyone could read.
std::optional<std::string_view> secret_variable(std::string_view key);

}  // namespace ranchshim::tenants
