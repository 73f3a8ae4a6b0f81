// Carries TCP connections across the namespace boundary, half-closes and resets included.
#pragma once

#include <list>
#include <string>
#include <vector>

#include "netns/relay/context.h"
#include "netns/relay/pipe_pool.h"
#include "netns/relay/work_budget.h"

namespace ranchshim::netns {

struct Destination {
  Side side = Side::tenant;
  std::vector<SockAddr> endpoints;  // tried in order
};

class StreamRelay {
 public:
  // Connections past `limit` are reset. `purpose` is for the warning about that. With a `budget`, passing
  // bytes spends it.
  StreamRelay(RelayContext& context, PipePool& pipes, std::size_t RelayLimits::*limit, std::string purpose,
              WorkBudget* budget = nullptr);
  StreamRelay(const StreamRelay&) = delete;
  StreamRelay& operator=(const StreamRelay&) = delete;
  // Resets the connections.
  ~StreamRelay();

  // Takes one connection, if one is waiting. Throws where the launcher lacks the means.
  void accept(int listener, Destination destination);

 private:
  class Connection;

  RelayContext& context_;
  PipePool& pipes_;
  std::size_t RelayLimits::*limit_;
  std::string purpose_;
  WorkBudget* budget_;
  std::list<Connection> connections_;
};

}  // namespace ranchshim::netns
