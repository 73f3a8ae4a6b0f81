// What a profile decides once for a launcher: ports, hostname, and whether the data can be started from.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "tenants/distro/datastore.h"
#include "tenants/distro/redirect.h"
#include "tenants/distro/requirements.h"
#include "tenants/distro/tenant_view.h"

namespace ranchshim::tenants {

const Profile& choose_profile(const Config& config, const std::optional<Identity>& record);

std::vector<Mount> profile_covers(const Profile& profile);

// The tenant's cluster, as its launcher found it.
struct ClusterFacts {
  bool adopted = false;                    // it is older than the tenant
  std::optional<sys::Path> cluster_dir{};  // its data-dir, where the user has chosen one
  Datastore datastore{};
  bool external_datastore = false;
  PinnedSettings pinned{};
  std::optional<WebPorts> web_ports{};
  std::vector<sys::Path> volumes{};  // the mounts that may hold its data, which a backup cannot see
};

struct ClusterReservation {
  std::string hostname;
  netns::ClaimRequest claims;
  std::map<sys::Path, std::string> first_files;
  ClusterFacts cluster;
  NodeRequirements requirements;
};

// For every profile, "none" too. It only reads. Throws for settings that could not work. Data that the tenant
// must not start from is a refusal among the `notices`.
ClusterReservation reserve_cluster(TenantInputs inputs, std::vector<Finding>& notices);

}  // namespace ranchshim::tenants
