#include "netns/relay/pipe_pool.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

namespace ranchshim::netns {

std::unique_ptr<Pipe> PipePool::take() {
  if (spare_) {
    return std::move(spare_);
  }
  std::array<int, 2> ends{-1, -1};
  if (open_pipes_ >= context_.limits().pipes || pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) < 0) {
    return nullptr;
  }
  return std::make_unique<Pipe>(sys::Fd(ends[0]), sys::Fd(ends[1]), open_pipes_);
}

void PipePool::give_back(std::unique_ptr<Pipe> pipe) {
  if (pipe) {
    spare_ = std::move(pipe);
  }
}

}  // namespace ranchshim::netns
