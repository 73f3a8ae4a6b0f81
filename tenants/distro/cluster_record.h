// What the tenant's cluster last ran with. It lies beside the identity record and not in it, since an older
// release would drop from that whatever it does not know.
#pragma once

#include <optional>

#include "sys/directory.h"
#include "tenants/distro/continuity.h"
#include "tenants/distro/version.h"

namespace ranchshim::tenants {

struct ClusterRecord {
  Version version;  // of k3s or RKE2
  // The settings that a cluster cannot change without harm. One at its default is missing.
  SettingTexts in_use{};
  // Such settings that were asked for, and that the cluster has always run without.
  SettingTexts withheld{};
  bool reserves_cpu = false;
  std::optional<Version> rancher{};
};

// Nothing where it is missing, damaged or out of the caller's reach.
std::optional<ClusterRecord> peek_cluster_record(const sys::Path& data_dir);
// That of Rancher, or else of k3s or RKE2, which last ran on the data.
std::optional<std::string> last_version(const sys::Path& data_dir);

// `state_dir` is the data directory's .ranchshim, locked. An unchanged record is not written again.
void save_cluster_record(const sys::Dir& state_dir, const ClusterRecord& record);

}  // namespace ranchshim::tenants
