// The other tenants of a node, running or stopped, whose addresses, ports and data are kept clear of.
#pragma once

#include <set>
#include <vector>

#include "netns/claims/claims.h"
#include "tenants/state/status.h"

namespace ranchshim::tenants {

using Neighbours = std::vector<netns::ClaimRequest::Neighbour>;

// All that `list` knows, and those stored in the same folder as one of `data_dirs`. Some may come twice.
std::vector<Status> tenants_around(const std::set<sys::Path>& data_dirs);

// For a directory that is about to be deleted or replaced. Refuses one with a tenant that `list` knows
// inside.
void require_no_neighbour_within(const sys::Path& data_dir);

netns::ClaimRequest::Neighbour as_neighbour(std::optional<netns::Address> address,
                                            std::optional<netns::PortRange> range,
                                            const std::vector<netns::Publication>& ports);

}  // namespace ranchshim::tenants
