// The other tenants of a node, running or stopped, whose addresses and ports a new one avoids.
#pragma once

#include <set>
#include <vector>

#include "netns/claims.h"
#include "shim/state/status.h"

namespace ranchshim::shim {

using Neighbours = std::vector<netns::ClaimRequest::Neighbour>;

// All that `list` knows, and those stored in the same folder as one of `data_dirs`. Some may come twice.
std::vector<Status> tenants_around(const std::set<sys::Path>& data_dirs);

netns::ClaimRequest::Neighbour as_neighbour(std::optional<netns::Address> address,
                                            std::optional<netns::PortRange> range,
                                            const std::vector<netns::Publication>& ports);

}  // namespace ranchshim::shim
