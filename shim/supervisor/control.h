// The launcher's control socket, which `exec` and `stop` connect to.
#pragma once

#include <list>

#include "shim/events.h"
#include "shim/messages.h"

namespace ranchshim::shim {

class ControlServer {
 public:
  // Gets each connection with its first message. An error that it throws goes to the caller as Failed.
  using Handler = std::function<void(Delivery&, sys::Channel&)>;

  ControlServer(Loop& loop, int socket, Handler handler);

 private:
  struct Connection {
    explicit Connection(sys::Channel accepted) : channel(std::move(accepted)) {}

    sys::Channel channel;
    std::optional<Watch> watch;
  };

  void listen();
  void accept();
  void serve(std::list<Connection>::iterator connection);

  Loop& loop_;
  int socket_;
  Handler handler_;
  std::optional<Watch> watch_;
  std::optional<Timer> pause_;
  std::list<Connection> connections_;
};

}  // namespace ranchshim::shim
