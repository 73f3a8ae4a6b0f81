// How much one tenant's relays may hold. They must leave the launcher the descriptors for its own work, or a
// flood of clients would fail the health checks of a healthy tenant.
#pragma once

#include <cstddef>

namespace ranchshim::netns {

// The defaults hold where descriptors are plentiful.
struct RelayLimits {
  std::size_t connections = 1024;
  std::size_t udp_clients = 512;
  std::size_t dns_connections = 128;
  std::size_t dns_queries = 256;
  std::size_t pipes = 32;  // and as many more as there is room for
};

// `claimed` descriptors of the `file_limit` hold the tenant's address and ports.
RelayLimits fit_relay_limits(std::size_t file_limit, std::size_t claimed, std::size_t resolvers);

}  // namespace ranchshim::netns
