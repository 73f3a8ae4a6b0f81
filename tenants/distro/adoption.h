// What is already in the data directory, and whether the profile's workload can start from it.
#pragma once

#include <optional>

#include "tenants/distro/datastore.h"
#include "tenants/distro/tenant_view.h"

namespace ranchshim::tenants {

struct DataSurvey {
  Datastore datastore;
  bool adopted = false;  // the cluster is older than the tenant
  std::vector<Finding> findings{};
};

// It only reads.
DataSurvey survey_data(const TenantView& tenant);

EtcdRules rules_of(const TenantView& tenant);

// Whether each run resets etcd's membership, by Rancher's habit or at the user's word.
bool resets_etcd(const TenantView& tenant);
// In .ranchshim from the start of such a run until it is up. A reset-flag beside it is that run's own.
inline constexpr const char* resetting_mark = "resetting";
// What the operator must do where this run's reset may not move etcd to the tenant's address.
std::optional<Finding> manual_etcd_move(const TenantView& tenant, netns::Address address,
                                        const std::optional<Version>& k3s_version);

}  // namespace ranchshim::tenants
