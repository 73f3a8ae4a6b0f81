// What is already in the data directory, and whether the profile's workload can start from it.
#pragma once

#include <optional>

#include "tenants/plan/plan.h"

namespace ranchshim::tenants {

// Adds the datastore and its notices to a plan that has its recorded identity, if there is one. Returns
// the reason why the tenant must not start. It only reads.
[[nodiscard]] std::optional<sys::Error> survey_data(Plan& plan, const std::optional<Identity>& recorded);

// Which default data directory applies depends on being PID 1, which a wrapper or `docker run --init`
// changes. Refuses a first start in the one while the other holds this tenant, or a volume that it has yet to
// adopt.
void require_no_data_elsewhere(const Plan& plan, const Surroundings& here);

// Whatever the profile. Empty where the directory is missing or out of the caller's reach.
Datastore datastore_in(const sys::Path& data_dir);

// For a run that the launcher stopped before it was ready. Rancher's entrypoint deletes the flag of a reset
// that failed, but the stop has ended the entrypoint too, and the flag would fail the next start.
// True where there was one; a flag from before this launcher is left alone.
bool clear_interrupted_reset(const Plan& plan, const sys::Dir& data_dir);

}  // namespace ranchshim::tenants
