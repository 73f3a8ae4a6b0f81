// Carries the tenant's UDP queries to the real resolvers. The tenant knows one server, so going on to the
// next when one fails falls to us.
#pragma once

#include <list>
#include <memory>
#include <vector>

#include "netns/relay/context.h"

namespace ranchshim::netns {

class DnsRelay {
 public:
  // Past the limit on open queries, the oldest is given up: a dead domain must not starve the others.
  explicit DnsRelay(RelayContext& context);
  DnsRelay(const DnsRelay&) = delete;
  DnsRelay& operator=(const DnsRelay&) = delete;
  ~DnsRelay();

  // For the queries that come from now on.
  void set_resolvers(const std::vector<SockAddr>& endpoints);
  // Takes one query, if one is waiting.
  void take_query(int listener);

 private:
  class Query;
  struct Resolver {
    SockAddr endpoint;
    bool is_silent = false;
  };

  RelayContext& context_;
  std::shared_ptr<std::vector<Resolver>> resolvers_;  // shared with the queries that began with them
  std::list<Query> queries_;                          // oldest first
};

}  // namespace ranchshim::netns
