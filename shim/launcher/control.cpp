#include "shim/launcher/control.h"

#include <algorithm>

namespace ranchshim::shim {

void answer_by_exiting(const sys::Channel& caller) {
  static_cast<void>(sys::Fd::duplicate(caller.fd()).release());
}

void answer(const sys::Channel& caller, const Message& message, std::span<const int> fds) noexcept try {
  send(caller, message, fds);
} catch (const sys::Error&) {
  return;  // it sees the connection close
}

ControlServer::ControlServer(sys::Loop& loop, int socket, Handler handler)
    : handler_(std::move(handler)), acceptor_(loop, socket, [this, &loop](sys::Fd accepted) {
        // A caller speaks at once, so the oldest of these never will.
        if (connections_.size() > std::min<std::size_t>(sys::file_limit() / 32, 256)) {
          connections_.pop_front();
        }
        const auto connection = connections_.emplace(connections_.end(), std::move(accepted));
        connection->watch.emplace(loop, connection->channel.fd(), [this, connection] { serve(connection); });
        serve(connection);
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
    answer(channel, message::Failed::from(error));
  }
}

}  // namespace ranchshim::shim
