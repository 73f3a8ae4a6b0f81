// Carries TCP connections across the namespace boundary, half-closes and resets included.
#pragma once

#include <memory>
#include <string>

#include "netns/relay/hub.h"

namespace ranchshim::netns {

class StreamRelay {
 public:
  // Connections past `limit` are reset. `purpose` is for the warning about that.
  StreamRelay(std::shared_ptr<Hub> hub, std::size_t limit, std::string purpose);

  void serve(int listener, Destination destination) const;

  struct Pool;

 private:
  std::shared_ptr<Pool> pool_;
};

}  // namespace ranchshim::netns
