// The plans of a set of tenant files, validated one by one and against each other.
#pragma once

#include <span>
#include <vector>

#include "tenants/spec/plan.h"

namespace ranchshim::tenants {

struct Fleet {
  std::vector<Plan> plans;  // of the files that are valid by themselves
  std::vector<sys::Error> errors;
};

// Each plan has its tenant's recorded identity, where the caller may read that. A command or a volume that
// this machine lacks is only a notice: files are often checked elsewhere than they run. Several files are
// planned as `up` would run them.
Fleet plan_fleet(std::span<const sys::Path> paths, const Host& host);

}  // namespace ranchshim::tenants
