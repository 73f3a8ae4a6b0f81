// Carries the tenant's UDP queries to the real resolvers. The tenant knows one server, so going on to the
// next when one fails falls to us.
#pragma once

#include <list>
#include <vector>

#include "netns/relay/context.h"

namespace ranchshim::netns {

class DnsRelay {
 public:
  // Past `limit` open queries, the oldest is given up: a dead domain must not starve the others.
  DnsRelay(RelayContext& context, const std::vector<SockAddr>& resolvers, std::size_t limit);
  DnsRelay(const DnsRelay&) = delete;
  DnsRelay& operator=(const DnsRelay&) = delete;
  ~DnsRelay();

  // Takes one query, if one is waiting.
  void take_query(int listener);

 private:
  class Query;
  struct Resolver {
    SockAddr endpoint;
    bool is_silent = false;
  };

  RelayContext& context_;
  std::size_t limit_;
  std::vector<Resolver> resolvers_;
  std::list<Query> queries_;  // oldest first
};

}  // namespace ranchshim::netns
