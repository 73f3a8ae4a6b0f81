// splice(2) moves bytes between sockets without copying them, but only by way of a pipe. A connection holds
// one only while bytes are under way, so idle connections share a single pipe.
#pragma once

#include <memory>

#include "netns/relay/context.h"

namespace ranchshim::netns {

struct Pipe {
  sys::Fd exit;
  sys::Fd entrance;
};

class PipePool {
 public:
  explicit PipePool(RelayContext& context) : context_(context) {}

  // Null where there is none to be had.
  std::unique_ptr<Pipe> take();
  // The pipe is empty, or null.
  void give_back(std::unique_ptr<Pipe> pipe);

 private:
  RelayContext& context_;
  std::unique_ptr<Pipe> spare_;
};

}  // namespace ranchshim::netns
