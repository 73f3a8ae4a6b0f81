#include "shim/supervisor/control.h"

#include "shim/output/log.h"

namespace ranchshim::shim {

ControlServer::ControlServer(Loop& loop, int socket, Handler handler)
    : loop_(loop), socket_(socket), handler_(std::move(handler)) {
  listen();
}

void ControlServer::listen() {
  watch_.emplace(loop_, socket_, [this] { accept(); });
}

void ControlServer::accept() {
  try {
    while (auto channel = sys::accept_channel(socket_)) {
      const auto connection = connections_.emplace(connections_.end(), std::move(*channel));
      connection->watch.emplace(loop_, connection->channel.fd(), [this, connection] { serve(connection); });
    }
  } catch (const sys::Error& error) {
    // Out of descriptors, most likely. The socket stays readable, so go on watching it and we would spin.
    log::warn(error);
    watch_.reset();
    pause_.emplace(loop_, std::chrono::seconds(1), [this] { listen(); });
  }
}

void ControlServer::serve(std::list<Connection>::iterator connection) {
  if (!connection->channel.is_readable()) {
    return;
  }
  connection->watch.reset();
  sys::Channel channel = std::move(connection->channel);
  connections_.erase(connection);
  try {
    if (auto delivery = receive(channel)) {
      handler_(*delivery, channel);
    }
  } catch (const sys::Error& error) {
    send(channel, message::Failed::from(error));
  }
}

}  // namespace ranchshim::shim
