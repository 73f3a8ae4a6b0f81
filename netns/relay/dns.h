// Carries the tenant's UDP queries to the real resolvers. The tenant knows one server, so going on to the
// next when one fails falls to us.
#pragma once

#include <memory>
#include <vector>

#include "netns/relay/hub.h"

namespace ranchshim::netns {

// Past `limit` open queries, the oldest is given up: a dead domain must not starve the others.
void serve_dns_queries(const std::shared_ptr<Hub>& hub, int listener, const std::vector<SockAddr>& resolvers,
                       std::size_t limit);

}  // namespace ranchshim::netns
