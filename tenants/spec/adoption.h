// What is already in the data directory, and whether the profile's workload can start from it.
#pragma once

#include <optional>

#include "tenants/spec/plan.h"

namespace ranchshim::tenants {

// Adds the datastore, what the tenant keeps of its node, and their notices to a plan that has its recorded
// identity, if there is one. Returns the reason why the tenant must not start. It only reads.
[[nodiscard]] std::optional<sys::Error> survey_data(Plan& plan, const std::optional<Identity>& recorded);

// Which default data directory applies depends on being PID 1, which a wrapper or `docker run --init`
// changes. Refuses a first start in the one while the other holds this tenant, or a volume that it has yet to
// adopt.
void require_no_data_elsewhere(const Plan& plan, const Host& host);

// Whatever the profile. Empty where the directory is missing or out of the caller's reach.
Datastore datastore_in(const sys::Path& data_dir);

// Whether each run resets etcd's membership, by Rancher's habit or at the user's word.
bool resets_etcd(const Plan& plan);
// In .ranchshim from the start of such a run until it is up. A reset-flag beside it is that run's own.
inline constexpr const char* resetting_mark = "resetting";
// As it is now, not as the plan found it.
std::optional<sys::Path> find_reset_flag(const Plan& plan);

// What the operator must do where this run's reset may not move etcd to the tenant's address.
std::optional<Finding> manual_etcd_move(const Plan& plan, netns::Address address,
                                        const std::optional<Version>& k3s_version);

}  // namespace ranchshim::tenants
