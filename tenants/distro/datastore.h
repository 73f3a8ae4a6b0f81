// Finds a cluster's data in a volume. It only reads.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sys/directory.h"
#include "tenants/distro/etcd_members.h"
#include "tenants/distro/etcd_rules.h"
#include "tenants/finding.h"

namespace ranchshim::tenants {

// Paths are the launcher's, and free of symlinks beneath the volume.
struct Datastore {
  sys::Path volume;
  // The folder that holds etcd's member/. Of two, the one that the workload reads.
  std::optional<sys::Path> etcd;
  std::optional<sys::Path> second_etcd;
  // The workload would not find `etcd`, and would make a new one.
  bool etcd_is_missed = false;
  // The folder without data that it would open instead.
  std::optional<sys::Path> empty_etcd;
  // Something is at the path that etcd opens, if only a link.
  bool etcd_path_is_taken = false;
  std::vector<EtcdMember> etcd_members;
  // Where k3s last told etcd that it lives.
  std::optional<std::string> etcd_address;
  std::optional<sys::Path> sqlite;
  std::optional<sys::Path> reset_flag;
  // Oddities of the layout.
  std::vector<Finding> findings;

  [[nodiscard]] bool holds_cluster() const { return etcd || sqlite; }
};

Datastore find_datastore(const Profile& profile, const EtcdRules& rules, const sys::Dir& volume);

}  // namespace ranchshim::tenants
