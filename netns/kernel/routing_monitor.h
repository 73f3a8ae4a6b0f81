// The kernel's notices of changes to links, addresses, neighbours, routes and forwarding. A socket filter
// drops those about other things, so that a neighbour's start or a pod's link wakes nobody.
#pragma once

#include <vector>

#include "netns/address.h"
#include "sys/fd.h"

namespace ranchshim::netns {

// Changes to a default route and to global forwarding always pass.
struct RoutingInterest {
  std::vector<int> links;  // their state, addresses and forwarding
  Address peer;            // the route to it, and its neighbour entry
  int uplink = 0;          // only its forwarding

  bool operator==(const RoutingInterest&) const = default;
};

class RoutingMonitor {
 public:
  // For the namespace that the caller is in now.
  explicit RoutingMonitor(const RoutingInterest& interest);

  // False where that was the interest already.
  bool set_interest(const RoutingInterest& interest);
  // Readable after a change.
  [[nodiscard]] int fd() const { return socket_.get(); }
  // Notices can be lost, so the caller looks for itself instead of reading them.
  void discard() const;

 private:
  sys::Fd socket_;
  RoutingInterest interest_;
};

}  // namespace ranchshim::netns
