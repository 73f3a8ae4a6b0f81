// A tenant as the code in this folder sees it: what it is given, and its user's k3s or RKE2 settings as they
// are on disk at one moment.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "netns/claims/claims.h"
#include "tenants/distro/user_files.h"
#include "tenants/finding.h"
#include "tenants/rootfs/workload.h"
#include "tenants/state/identity.h"

namespace ranchshim::tenants {

struct TenantInputs {
  const Config& config;
  const Profile* profile;                 // never null
  const std::optional<Identity>& record;  // nothing: a first start
  std::string name;
  std::string hostname;
  Workload workload;
  MountPlan mounts;
  netns::ClaimRequest claims;
  std::optional<netns::Address> node_address;
  bool adopted = false;                    // the cluster is older than the tenant
  std::optional<sys::Path> cluster_dir{};  // its data-dir, where the user has chosen one
  bool may_share_programs = false;         // it has neighbours that see the same store
};

// The settings that ports and the identity record follow. They must stay as they are while a launcher runs.
using PinnedSettings = std::map<std::string_view, std::string>;

// In `mounts`, a volume on the settings directory has given way to `user_files`.
struct TenantView : TenantInputs {
  std::vector<UserFile> user_files{};
  // `check` needs no root, and a config.yaml with a token in it is often for root alone.
  std::optional<sys::Error> unreadable_files{};
  // What is asked for, whatever the version and the cluster's past.
  DistroSettings settings{};
  std::vector<std::string> inner_ranges{};
  PinnedSettings pinned{};

  // The profile, with its paths where this tenant has them.
  [[nodiscard]] Profile places() const { return profile->moved_to(cluster_dir); }
  [[nodiscard]] Role role() const { return role_of(*profile, workload.command); }

  // A setting by its short flag, by its key, or by its variable, such as K3S_URL for "URL". An empty one is
  // none.
  [[nodiscard]] std::optional<DistroSettings::Value> setting_or_variable(std::string_view key,
                                                                         std::string_view short_flag,
                                                                         std::string_view variable) const;
  // The server that it joins.
  [[nodiscard]] std::optional<DistroSettings::Value> server() const;
  [[nodiscard]] std::optional<DistroSettings::Value> datastore_endpoint() const {
    return setting_or_variable("datastore-endpoint", "", "DATASTORE_ENDPOINT");
  }

  // For a fault that an earlier release let through: a tenant that has run with it gets only a warning.
  void refuse_first_start(const sys::Error& fault, std::vector<Finding>& notices) const;
};

}  // namespace ranchshim::tenants
