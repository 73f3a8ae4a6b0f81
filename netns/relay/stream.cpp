#include "netns/relay/stream.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <array>

namespace ranchshim::netns {
namespace {

constexpr std::size_t most_at_once = std::size_t{1} << 20U;
// After so many pipefuls, others get their turn.
constexpr int rounds_per_turn = 16;
constexpr std::size_t bytes_per_step = 16384;

// Until a socket has been given the other's end of stream, closing it must not look like one.
void set_reset_on_close(int socket, bool reset) {
  set_option(socket, SOL_SOCKET, SO_LINGER, linger{reset ? 1 : 0, 0});
}

void prepare(int socket) {
  set_reset_on_close(socket, true);
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
}

ssize_t move_bytes(int from, int to, std::size_t count) {
  return splice(from, nullptr, to, nullptr, count, SPLICE_F_MOVE | SPLICE_F_NONBLOCK);
}

// Like read(2), into an empty pipe.
ssize_t fill(int socket, const Pipe& pipe, bool is_readable) {
  const ssize_t moved = move_bytes(socket, pipe.entrance(), most_at_once);
  if (moved > 0 || (moved < 0 && (errno != EAGAIN || !is_readable))) {
    return moved;
  }
  // splice stops for good at an urgent byte, and may call that the end. recv steps over it.
  char byte = 0;
  const ssize_t received = recv(socket, &byte, 1, 0);
  return received > 0 ? write(pipe.entrance(), &byte, 1) : received;
}

}  // namespace

// Any step may end in close(), which destroys the connection.
class StreamRelay::Connection {
 public:
  Connection(StreamRelay& relay, std::unique_ptr<WatchedSocket> client, Destination destination)
      : relay_(relay), destination_(std::move(destination)), client_(std::move(client)) {}

  void start(std::list<Connection>::iterator place) {
    place_ = place;
    connect_to_next();
  }

 private:
  struct Direction {
    const WatchedSocket* from = nullptr;
    const WatchedSocket* to = nullptr;
    Side receiver = Side::tenant;
    std::unique_ptr<Pipe> pipe{};
    std::size_t in_pipe = 0;
    bool is_stalled = false;  // it waits for room at `to`
    bool has_ended = false;
    std::size_t unpaid_bytes = 0;
    std::unique_ptr<sys::Timer> pause{};
  };

  void connect_to_next() {
    while (endpoints_tried_ < destination_.endpoints.size()) {
      if (begin_connecting(destination_.endpoints[endpoints_tried_++])) {
        server_->when_writable([this] { finish_connecting(); });
        return;
      }
    }
    close();
  }

  bool begin_connecting(const SockAddr& endpoint) {
    server_.reset();
    server_ = relay_.context_.open_socket(destination_.side, endpoint.family(), SOCK_STREAM);
    if (!server_) {
      return false;
    }
    prepare(server_->fd());
    if (endpoints_tried_ < destination_.endpoints.size()) {
      // About three seconds, instead of two minutes.
      set_option(server_->fd(), IPPROTO_TCP, TCP_SYNCNT, 1);
    }
    return connect(server_->fd(), endpoint.data(), endpoint.size()) == 0 || errno == EINPROGRESS;
  }

  void finish_connecting() {
    int error = 0;
    socklen_t size = sizeof error;
    if (getsockopt(server_->fd(), SOL_SOCKET, SO_ERROR, &error, &size) < 0 || error != 0) {
      connect_to_next();
      return;
    }
    const Side far = destination_.side;
    upstream_ = {client_.get(), server_.get(), far};
    downstream_ = {server_.get(), client_.get(), far == Side::tenant ? Side::node : Side::tenant};
    await_bytes(upstream_);
    await_bytes(downstream_);
  }

  void await_bytes(Direction& direction) {
    relay_.pipes_.give_back(std::move(direction.pipe));
    const auto wait = [this, &direction] {
      direction.from->when_readable([this, &direction] { pass_bytes(direction); });
    };
    const std::size_t steps = 1 + std::exchange(direction.unpaid_bytes, 0) / bytes_per_step;
    if (const sys::Duration pause =
            relay_.budget_ != nullptr ? relay_.budget_->spend(steps) : sys::Duration{};
        pause.count() > 0) {
      direction.pause = std::make_unique<sys::Timer>(relay_.context_.loop(), pause, wait);
    } else {
      wait();
    }
  }

  void pass_bytes(Direction& direction) {
    direction.pipe = relay_.pipes_.take();
    if (!direction.pipe) {
      copy_bytes(direction);
      return;
    }
    for (int round = 0; round < rounds_per_turn; ++round) {
      const ssize_t count = fill(direction.from->fd(), *direction.pipe, round == 0);
      if (count <= 0) {
        on_nothing_read(direction, count == 0 ? 0 : errno);
        return;
      }
      direction.in_pipe = static_cast<std::size_t>(count);
      relay_.context_.count(direction.receiver, direction.in_pipe);
      direction.unpaid_bytes += direction.in_pipe;
      if (!drain(direction)) {
        on_nothing_written(direction, errno);
        return;
      }
    }
    await_bytes(direction);
  }

  // The slower way, for when stalled connections hold all the pipes. What the receiver does not take stays
  // with the sender's socket, so this needs neither a descriptor nor memory of its own.
  void copy_bytes(Direction& direction) {
    static std::array<std::byte, std::size_t{1} << 16U> bytes;
    const ssize_t waiting = recv(direction.from->fd(), bytes.data(), bytes.size(), MSG_PEEK);
    if (waiting == 0) {
      // A peek passes over a last urgent byte. Left unread, it would turn the close into a reset.
      recv(direction.from->fd(), bytes.data(), 1, 0);
    }
    if (waiting <= 0) {
      on_nothing_read(direction, waiting == 0 ? 0 : errno);
      return;
    }
    const ssize_t sent =
        send(direction.to->fd(), bytes.data(), static_cast<std::size_t>(waiting), MSG_NOSIGNAL);
    if (sent < 0) {
      on_nothing_written(direction, errno);
      return;
    }
    relay_.context_.count(direction.receiver, static_cast<std::size_t>(sent));
    direction.unpaid_bytes += static_cast<std::size_t>(sent);
    if (recv(direction.from->fd(), bytes.data(), static_cast<std::size_t>(sent), 0) == sent) {
      await_bytes(direction);
    } else {
      close();
    }
  }

  // False where the receiver did not take it all, and errno says why.
  static bool drain(Direction& direction) {
    while (direction.in_pipe > 0) {
      const ssize_t moved = move_bytes(direction.pipe->exit(), direction.to->fd(), direction.in_pipe);
      if (moved <= 0) {
        return false;
      }
      direction.in_pipe -= static_cast<std::size_t>(moved);
    }
    return true;
  }

  // With no error, the stream has ended.
  void on_nothing_read(Direction& direction, int error) {
    if (error == EAGAIN) {
      await_bytes(direction);
    } else if (error != 0) {
      close();
    } else {
      relay_.pipes_.give_back(std::move(direction.pipe));
      set_reset_on_close(direction.to->fd(), false);
      shutdown(direction.to->fd(), SHUT_WR);
      end(direction);
    }
  }

  void on_nothing_written(Direction& direction, int error) {
    if (error == EAGAIN && !is_broken_) {
      direction.is_stalled = true;
      direction.to->when_writable([this, &direction] { resume(direction); });
    } else if (std::exchange(is_broken_, true) || upstream_.is_stalled || downstream_.is_stalled) {
      close();
    } else {
      // What the dead end sent last still goes the other way, but nobody waits for room any more.
      end(direction);
    }
  }

  void resume(Direction& direction) {
    direction.is_stalled = false;
    if (drain(direction)) {
      await_bytes(direction);
    } else {
      on_nothing_written(direction, errno);
    }
  }

  void end(Direction& direction) {
    direction.pipe.reset();
    direction.has_ended = true;
    if (upstream_.has_ended && downstream_.has_ended) {
      close();
    }
  }

  void close() { relay_.connections_.erase(place_); }

  StreamRelay& relay_;
  std::list<Connection>::iterator place_;
  Destination destination_;
  std::size_t endpoints_tried_ = 0;
  std::unique_ptr<WatchedSocket> client_;
  std::unique_ptr<WatchedSocket> server_;
  Direction upstream_;
  Direction downstream_;
  bool is_broken_ = false;  // one end takes no more
};

StreamRelay::StreamRelay(RelayContext& context, PipePool& pipes, std::size_t RelayLimits::*limit,
                         std::string purpose, WorkBudget* budget)
    : context_(context), pipes_(pipes), limit_(limit), purpose_(std::move(purpose)), budget_(budget) {}

StreamRelay::~StreamRelay() = default;

void StreamRelay::accept(int listener, Destination destination) {
  sys::Fd client(accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!client) {
    // Any other error is that one connection's.
    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) {
      throw sys::Error::system(errno, "accept a connection for a relay");
    }
    return;
  }
  prepare(client.get());
  if (const std::size_t limit = context_.limits().*limit_; connections_.size() >= limit) {
    context_.warn_of_limit(
        limit_,
        fmt::format("the relay for {} is at its limit of {} connections, and resets new ones", purpose_,
                    limit),
        "look for a client that does not close its connections");
    return;
  }
  auto watched = std::make_unique<WatchedSocket>(context_.loop(), std::move(client));
  const auto place =
      connections_.emplace(connections_.end(), *this, std::move(watched), std::move(destination));
  place->start(place);
}

}  // namespace ranchshim::netns
