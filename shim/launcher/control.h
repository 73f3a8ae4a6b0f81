// The launcher's control socket, which commands such as `exec` and `stop` connect to.
#pragma once

#include <list>

#include "shim/runtime/acceptor.h"
#include "shim/runtime/messages.h"

namespace ranchshim::shim {

// Leaves a copy for our exit to close, which tells the caller that all has been let go.
void answer_by_exiting(const sys::Channel& caller);
// A caller that has gone, or does not read, costs nothing.
void answer(const sys::Channel& caller, const Message& message, std::span<const int> fds = {}) noexcept;

class ControlServer {
 public:
  // Gets each connection with its first message. An error that it throws goes to the caller as Failed.
  using Handler = std::function<void(Delivery&, sys::Channel&)>;

  ControlServer(sys::Loop& loop, int socket, Handler handler);

 private:
  struct Connection {
    explicit Connection(sys::Fd socket) : channel(std::move(socket)) {}

    sys::Channel channel;
    std::optional<sys::Watch> watch;
  };

  void serve(std::list<Connection>::iterator connection);

  Handler handler_;
  std::list<Connection> connections_;
  Acceptor acceptor_;
};

}  // namespace ranchshim::shim
