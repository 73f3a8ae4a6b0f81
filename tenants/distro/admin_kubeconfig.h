// Reads a running tenant's admin kubeconfig, for use from outside.
#pragma once

#include <optional>
#include <string>

#include "tenants/state/status.h"

namespace ranchshim::tenants {

// `server` is how clients reach the node, where that is not its own address.
std::string read_admin_kubeconfig(const Status& tenant, const std::optional<std::string>& server);

}  // namespace ranchshim::tenants
