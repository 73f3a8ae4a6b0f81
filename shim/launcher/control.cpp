#include "shim/launcher/control.h"

namespace ranchshim::shim {

ControlServer::ControlServer(sys::Loop& loop, int socket, Handler handler)
    : handler_(std::move(handler)), acceptor_(loop, socket, [this, &loop](sys::Fd accepted) {
        const auto connection = connections_.emplace(connections_.end(), std::move(accepted));
        connection->watch.emplace(loop, connection->channel.fd(), [this, connection] { serve(connection); });
      }) {}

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
