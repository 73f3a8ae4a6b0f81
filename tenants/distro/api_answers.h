// Reads the API server's answers to the profiles' checks.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ranchshim::tenants {

// Whether a Kubernetes list has anything in it.
bool has_items(const std::string& list);

struct CrdRepair {
  std::string name;
  std::string json_patch;  // for its status, which the API server then overwrites
};

// An API server establishes a new CustomResourceDefinition when it sees that change, so after a restart it
// leaves one that it had only accepted until its next resync, five minutes on. Rancher and k3s wait one
// minute for their CRDs, and then hang or exit. Backing out of a first start often leaves such a one, since
// Rancher grows fastest while it makes them. This gives a change for each such CRD in the list.
std::vector<CrdRepair> crd_repairs(const std::string& list);

}  // namespace ranchshim::tenants
