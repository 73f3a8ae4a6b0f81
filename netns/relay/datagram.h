// Carries UDP into the tenant. Each client gets a socket of its own there, for the replies.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>

#include "netns/relay/context.h"
#include "netns/relay/sender.h"

namespace ranchshim::netns {

class DatagramRelay {
 public:
  // Past the limit on clients, the one that has been silent longest is forgotten.
  explicit DatagramRelay(RelayContext& context) : context_(context) {}
  DatagramRelay(const DatagramRelay&) = delete;
  DatagramRelay& operator=(const DatagramRelay&) = delete;
  ~DatagramRelay() = default;

  // Takes one datagram, if one is waiting. The listener has been through Sender::prepare().
  void pass_datagram(int listener, const SockAddr& server);

 private:
  using Clock = std::chrono::steady_clock;
  struct Flow {
    std::unique_ptr<WatchedSocket> socket;
    Clock::time_point last_used;
    std::optional<sys::Timer> expiry;
  };
  using Flows = std::map<Sender, Flow>;

  // The end of `flows_` where no socket is to be had.
  Flows::iterator open_flow(const Sender& client, const SockAddr& server);
  void pass_replies(Flows::iterator place);
  void expire_when_idle(Flows::iterator place);

  RelayContext& context_;

  Flows flows_;
};

}  // namespace ranchshim::netns
