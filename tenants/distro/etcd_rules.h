// Where a workload looks for its etcd data, and what it does to it at a start. Rancher has changed both.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "tenants/distro/version.h"

namespace ranchshim::tenants {

// Until this version a cluster reset leaves etcd's member at its old address.
inline constexpr Version first_k3s_that_moves_etcd{1, 21, 7};

struct EtcdRules {
  std::string program;  // for messages
  // etcd opens the first. Where that is missing, it becomes a link to the next that exists.
  std::vector<sys::Path> places;
  // etcd runs inside k3s or RKE2, and so is tied to the node's address.
  bool is_embedded = true;
  bool resets_at_every_start = false;
};

// A Rancher of unknown version is taken to look everywhere, and to reset.
EtcdRules etcd_rules(const Profile& profile, const std::map<std::string, std::string>& environment = {},
                     std::span<const std::string> command = {});

}  // namespace ranchshim::tenants
