// Takes connections from a listening socket, one in each turn of the loop, so that a flood starves nothing.
#pragma once

#include <optional>

#include "sys/events.h"
#include "sys/fd.h"

namespace ranchshim::shim {

class Acceptor {
 public:
  // An Error from `on_connection` is logged, and costs only that connection.
  Acceptor(sys::Loop& loop, int listener, std::function<void(sys::Fd)> on_connection);

 private:
  void listen();
  void accept();

  sys::Loop& loop_;
  int listener_;
  std::function<void(sys::Fd)> on_connection_;
  std::optional<sys::Watch> watch_;
  std::optional<sys::Timer> pause_;
};

}  // namespace ranchshim::shim
