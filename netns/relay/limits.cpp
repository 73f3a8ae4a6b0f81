#include "netns/relay/limits.h"

#include <algorithm>

namespace ranchshim::netns {
namespace {

constexpr std::size_t smallest_reserve = 64;
// Each relay must work at all, even at the reserve's expense. A C library asks two questions at once.
constexpr std::size_t smallest_limit = 2;

std::size_t descriptors_for(const RelayLimits& limits, std::size_t resolvers) {
  // A query has a socket for each resolver that it has asked.
  return 2 * (limits.connections + limits.dns_connections + limits.pipes) + limits.udp_clients +
         limits.dns_queries * resolvers;
}

}  // namespace

RelayLimits fit_relay_limits(std::size_t file_limit, std::size_t claimed, std::size_t resolvers) {
  const std::size_t reserve = std::max(file_limit / 4, smallest_reserve);
  const std::size_t available = file_limit - std::min(file_limit, reserve + claimed);
  RelayLimits limits;
  const std::size_t wanted = descriptors_for(limits, resolvers);
  if (available >= wanted) {
    limits.pipes += (available - wanted) / 2;
    return limits;
  }
  for (std::size_t* limit :
       {&limits.connections, &limits.udp_clients, &limits.dns_connections, &limits.dns_queries}) {
    *limit = std::max(*limit * available / wanted, smallest_limit);
  }
  limits.pipes = limits.pipes * available / wanted;
  return limits;
}

}  // namespace ranchshim::netns
