// Carries UDP into the tenant. Each client gets a socket of its own there, for the replies.
#pragma once

#include <memory>

#include "netns/relay/hub.h"

namespace ranchshim::netns {

class DatagramRelay {
 public:
  // Past `limit` clients, the one that has been silent longest is forgotten.
  DatagramRelay(std::shared_ptr<Hub> hub, std::size_t limit);

  void serve(int listener, const SockAddr& server) const;

  struct Flows;

 private:
  std::shared_ptr<Flows> flows_;
};

}  // namespace ranchshim::netns
