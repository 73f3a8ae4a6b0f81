// Keeps an adopted cluster's node the same Node: under another name it would be a second one, and the pods
// and local volumes would stay with the first.
#pragma once

#include "tenants/distro/tenant_view.h"

namespace ranchshim::tenants {

struct KeptNode {
  std::string hostname;  // at a first start, the node's name
  // Its password and id, where the tenant has none yet, by their paths in the data directory.
  std::map<sys::Path, std::string> files{};
  std::vector<Finding> findings{};  // what the operator must see to
};

// It only reads.
KeptNode keep_node(const TenantView& tenant);

}  // namespace ranchshim::tenants
