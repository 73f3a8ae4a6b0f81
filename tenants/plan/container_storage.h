// Whether containerd can keep its snapshots where the tenant would put them.
#pragma once

#include "tenants/plan/plan.h"

namespace ranchshim::tenants {

// Refuses a filesystem on which containerd cannot keep snapshots: k3s would wait for it for ever.
void require_container_storage(const Plan& plan);

}  // namespace ranchshim::tenants
