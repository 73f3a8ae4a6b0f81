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
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) < 0) {
    context_.warn(sys::Error::system(errno, "create a pipe for a relay"));
    return nullptr;
  }
  return std::make_unique<Pipe>(Pipe{sys::Fd(ends[0]), sys::Fd(ends[1])});
}

void PipePool::give_back(std::unique_ptr<Pipe> pipe) {
  if (pipe) {
    spare_ = std::move(pipe);
  }
}

}  // namespace ranchshim::netns
