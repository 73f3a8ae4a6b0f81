// splice(2) moves bytes between sockets without copying them, but only by way of a pipe. A connection holds
// one only while bytes are under way, so idle connections share a single pipe.
#pragma once

#include <memory>

#include "netns/relay/context.h"

namespace ranchshim::netns {

class Pipe {
 public:
  // It is counted in `open_pipes` for as long as it lives.
  Pipe(sys::Fd exit, sys::Fd entrance, std::size_t& open_pipes)
      : exit_(std::move(exit)), entrance_(std::move(entrance)), open_pipes_(++open_pipes) {}
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() { --open_pipes_; }

  [[nodiscard]] int exit() const { return exit_.get(); }
  [[nodiscard]] int entrance() const { return entrance_.get(); }

 private:
  sys::Fd exit_;
  sys::Fd entrance_;
  std::size_t& open_pipes_;
};

// It must outlive its pipes.
class PipePool {
 public:
  explicit PipePool(RelayContext& context) : context_(context) {}

  // Null where there is none to be had.
  std::unique_ptr<Pipe> take();
  // The pipe is empty, or null.
  void give_back(std::unique_ptr<Pipe> pipe);

 private:
  RelayContext& context_;
  std::size_t open_pipes_ = 0;
  std::unique_ptr<Pipe> spare_;
};

}  // namespace ranchshim::netns
