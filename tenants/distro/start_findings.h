// What would go wrong in starting from a datastore, and what to do about it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tenants/distro/datastore.h"

namespace ranchshim::tenants {

struct NextStart {
  bool is_first = false;
  // Nothing while it is yet to be picked.
  std::optional<std::string> address{};
  // The user's own --cluster-reset.
  bool resets = false;
  // Any reset-flag was left by a run of this tenant's, and the launcher will remove it.
  bool clears_reset_flag = false;
};

std::vector<Finding> judge_start(const Profile& profile, const EtcdRules& rules, const Datastore& datastore,
                                 const NextStart& start);

// For a reset by a k3s that may be too old to move etcd's member to `address`. Nothing where it is there.
std::optional<Finding> explain_manual_move(const Profile& profile, const Datastore& datastore,
                                           std::string_view tenant, const std::string& address);

}  // namespace ranchshim::tenants
