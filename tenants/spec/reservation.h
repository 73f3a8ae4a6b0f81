// The first of the two steps from a tenant file to a process: what a launcher takes for its whole life.
// Working it out claims nothing, changes nothing and needs no privilege.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tenants/distro/reserve.h"
#include "tenants/spec/host.h"
#include "tenants/state/stored_state.h"

namespace ranchshim::tenants {

struct Reservation {
  std::string name;
  std::string hostname;
  const Profile* profile = nullptr;  // never null
  std::optional<Identity> record;    // as the launcher found it; nothing at a first start
  // Which directories are the tenant's. The entries of its settings directory come in at each run.
  MountPlan storage;
  netns::ClaimRequest claims;
  ClusterFacts cluster;
  NodeRequirements requirements;
  std::vector<Finding> notices;
  std::optional<Finding> refusal;    // why the tenant must not start from its data
  std::optional<Identity> identity;  // once the claims are held

  // The profile, with its paths where this tenant has them.
  [[nodiscard]] Profile places() const { return profile->moved_to(cluster.cluster_dir); }
  // With what was picked, in place of what was left open.
  [[nodiscard]] Reservation granted(const Identity& claimed) const;
  // Whether a launcher that holds this one could run what `wanted` was worked out for.
  [[nodiscard]] bool suits(const Reservation& wanted) const;
  // For tenants/distro.
  [[nodiscard]] TenantInputs inputs(const Config& config, const Host& host) const;
};

std::string name_of(const Config& config);

void require_consistent_limits(const Config& config);

// Throws for a configuration that could not work, and for another tenant's record.
Reservation reserve(const Config& config, const Host& host, const StoredState& stored);

// Refuses a first start under a name whose data the host has noted. Which default data directory applies
// depends on being PID 1, which a wrapper or `docker run --init` changes, so it also refuses a first start in
// the one while the other holds this tenant, or a volume that it has yet to adopt.
void require_no_data_elsewhere(const Config& config, const Host& host, const Reservation& reservation);

}  // namespace ranchshim::tenants
