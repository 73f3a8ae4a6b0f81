// Keeps an existing cluster's ranges, node name and the like as they are, unless the user changes them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tenants/distro/datastore.h"
#include "tenants/distro/generate.h"

namespace ranchshim::tenants {

using SettingTexts = std::map<std::string, std::string>;

struct ClusterHistory {
  // It has run, but on a k3s that our settings never reached.
  bool ran_without_settings = false;
  bool ran_without_user_files = false;
  SettingTexts in_use{};
  SettingTexts withheld{};
};

struct Continuity {
  SettingTexts withheld;
  std::vector<Finding> findings;
};

// Takes out of `config` and `facts` what would change the cluster though nobody has asked for a change, and
// puts in what must stay. `user_files` are all the user's, whether or not this k3s `reads_user_files`.
Continuity keep_cluster_as_it_is(const ClusterHistory& history, const DistroSettings& user_files,
                                 bool reads_user_files, const std::string& hostname, KubernetesConfig& config,
                                 TenantFacts& facts);

// The ranges and the node name among `effective`. One at its default is missing.
SettingTexts settings_in_use(const DistroSettings& effective);
// A warning for each of those that the user is changing.
std::vector<Finding> changes_between(const SettingTexts& before, const SettingTexts& after,
                                     const std::string& hostname);

}  // namespace ranchshim::tenants
