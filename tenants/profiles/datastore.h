// Finds a cluster's data in a volume, and what would go wrong in starting from it. It only reads.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sys/directory.h"
#include "tenants/profiles/profile.h"

namespace ranchshim::tenants {

struct Finding {
  std::string message;
  std::string hint{};
  // Otherwise it is a warning.
  bool refuses = false;
};

// Paths are the launcher's, and free of symlinks beneath the volume.
struct Datastore {
  // The folder that holds etcd's member/.
  std::optional<sys::Path> etcd;
  // Where k3s last told etcd that it lives.
  std::optional<std::string> etcd_address;
  std::optional<sys::Path> sqlite;
  std::optional<sys::Path> reset_flag;
  // Oddities of the layout.
  std::vector<Finding> findings;

  [[nodiscard]] bool holds_cluster() const { return etcd || sqlite; }
};

Datastore find_datastore(const Profile& profile, const sys::Dir& volume);

struct NextStart {
  bool is_first = false;
  // Nothing while it is yet to be picked.
  std::optional<std::string> address{};
  // The user's own --cluster-reset.
  bool resets = false;
};

std::vector<Finding> judge_start(const Profile& profile, const Datastore& datastore, const NextStart& start);

}  // namespace ranchshim::tenants
