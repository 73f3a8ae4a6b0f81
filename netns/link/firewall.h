// What may pass to and from a tenant, and how its addresses are translated.
#pragma once

#include <vector>

#include "netns/claims/claims.h"
#include "netns/kernel/conntrack.h"
#include "netns/kernel/table.h"
#include "netns/settings.h"

namespace ranchshim::netns {

std::vector<Chain> firewall_chains(const Claims& claims, const NetworkSettings& settings);

// Whether the flow, if its destination is the node, is stuck on a way that it took before these rules came.
bool misses_tenant(const TrackedFlow& flow, const Claims& claims);

// One of those, which every connection that the tenant opens passes.
Chain connection_limit_chain(std::optional<std::uint32_t> most);

}  // namespace ranchshim::netns
