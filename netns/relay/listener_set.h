// The relays' listening sockets, in an epoll set of their own. A range can have thousands, and this way an
// idle one costs the event loop nothing.
#pragma once

#include <optional>
#include <vector>

#include "netns/relay/context.h"
#include "netns/relay/work_budget.h"

namespace ranchshim::netns {

class ListenerSet {
 public:
  // Each connection or datagram is a step of `budget`. While that is spent, the kernel queues or drops them.
  explicit ListenerSet(RelayContext& context, WorkBudget* budget = nullptr);

  // `handler` takes one connection or datagram, and throws where the launcher lacks the means. `listener`
  // must outlive this object.
  void add(int listener, sys::Callback handler);

 private:
  void wait();
  void serve();

  RelayContext& context_;
  WorkBudget* budget_;
  std::vector<sys::Callback> handlers_;
  sys::Fd epoll_;
  sys::Watch watch_;
  std::optional<sys::Timer> pause_;
};

}  // namespace ranchshim::netns
