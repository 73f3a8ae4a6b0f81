// Another network namespace, visited just long enough to make a socket. A socket stays where it was made.
#pragma once

#include <functional>

#include "sys/fd.h"

namespace ranchshim::netns {

class Namespace {
 public:
  explicit Namespace(sys::Fd other);

  [[nodiscard]] int fd() const noexcept { return other_.get(); }
  void visit(const std::function<void()>& body) const;
  // Close-on-exec.
  [[nodiscard]] sys::Fd open_socket(int domain, int type) const;

 private:
  sys::Fd home_;
  sys::Fd other_;
};

}  // namespace ranchshim::netns
