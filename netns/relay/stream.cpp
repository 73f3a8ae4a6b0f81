#include "netns/relay/stream.h"

#include <fcntl.h>
#include <netinet/tcp.h>

#include "netns/relay/waiting.h"

namespace ranchshim::netns {
namespace {

// splice(2) moves bytes between sockets without copying them, but only by way of a pipe.
struct Pipe {
  sys::Fd exit;
  sys::Fd entrance;
};

}  // namespace

struct StreamRelay::Pool {
  // A connection holds a pipe only while bytes are under way, so that idle ones share this.
  Pipe take_pipe() {
    if (spare.exit) {
      return std::move(spare);
    }
    std::array<int, 2> ends{-1, -1};
    if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) < 0) {
      hub->warn(sys::Error::system(errno, "create a pipe for a relay"));
    }
    return {sys::Fd(ends[0]), sys::Fd(ends[1])};
  }

  std::shared_ptr<Hub> hub;
  std::size_t limit = 0;
  std::string purpose;
  std::size_t connections = 0;
  Pipe spare{};
};

namespace {

using Pool = StreamRelay::Pool;

constexpr std::size_t most_at_once = std::size_t{1} << 20U;
// After so many pipefuls, others get their turn.
constexpr int rounds_per_turn = 16;

struct Connection {
  explicit Connection(std::shared_ptr<Pool> owner)
      : pool(std::move(owner)), client(pool->hub), server(pool->hub) {
    ++pool->connections;
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { --pool->connections; }

  void abort() {
    client.close();
    server.close();
  }

  std::shared_ptr<Pool> pool;
  Socket client;
  Socket server;
  int stalled_writers = 0;
  bool broken = false;  // one end takes no more
};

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
  const ssize_t moved = move_bytes(socket, pipe.entrance.get(), most_at_once);
  if (moved > 0 || (moved < 0 && (errno != EAGAIN || !is_readable))) {
    return moved;
  }
  // splice stops for good at an urgent byte, and may call that the end. recv steps over it.
  char byte = 0;
  const ssize_t received = recv(socket, &byte, 1, 0);
  return received > 0 ? write(pipe.entrance.get(), &byte, 1) : received;
}

// False where `to` did not take it all.
asio::awaitable<bool> drain(Connection& connection, const Pipe& pipe, Socket& to, std::size_t count) {
  while (count > 0) {
    if (const ssize_t moved = move_bytes(pipe.exit.get(), to.fd(), count); moved > 0) {
      count -= static_cast<std::size_t>(moved);
      continue;
    }
    if (errno != EAGAIN || connection.broken) {
      // What the dead end sent last still goes the other way, but nobody waits for room any more.
      if (std::exchange(connection.broken, true) || connection.stalled_writers > 0) {
        connection.abort();
      }
      co_return false;
    }
    ++connection.stalled_writers;
    const bool is_open = co_await to.writable();
    --connection.stalled_writers;
    if (!is_open) {
      co_return false;
    }
  }
  co_return true;
}

// One direction. The connection ends when both have.
Task pump(std::shared_ptr<Connection> connection, Socket& from, Socket& to, Side receiver) {
  Pool& pool = *connection->pool;
  while (true) {
    const bool is_open = co_await from.readable();
    if (!is_open) {
      break;
    }
    Pipe pipe = pool.take_pipe();
    if (!pipe.exit) {
      break;
    }
    ssize_t count = 1;
    for (int round = 0; round < rounds_per_turn && count > 0; ++round) {
      count = fill(from.fd(), pipe, round == 0);
      if (count < 0 && errno != EAGAIN) {
        connection->abort();
      } else if (count > 0) {
        pool.hub->count(receiver, static_cast<std::size_t>(count));
        const bool drained = co_await drain(*connection, pipe, to, static_cast<std::size_t>(count));
        if (!drained) {
          co_return;
        }
      }
    }
    pool.spare = std::move(pipe);
    if (count == 0) {
      set_reset_on_close(to.fd(), false);
      shutdown(to.fd(), SHUT_WR);
      co_return;
    }
  }
  connection->abort();
}

asio::awaitable<bool> connect_to(Connection& connection, Side side, const SockAddr& endpoint, bool is_last) {
  Socket& server = connection.server;
  if (!server.adopt(connection.pool->hub->open_socket(side, endpoint.family(), SOCK_STREAM))) {
    co_return false;
  }
  prepare(server.fd());
  if (!is_last) {
    // About three seconds, instead of two minutes.
    set_option(server.fd(), IPPROTO_TCP, TCP_SYNCNT, 1);
  }
  if (connect(server.fd(), endpoint.data(), endpoint.size()) < 0 && errno != EINPROGRESS) {
    co_return false;
  }
  const bool is_open = co_await server.writable();
  int error = 0;
  socklen_t size = sizeof error;
  co_return is_open&& getsockopt(server.fd(), SOL_SOCKET, SO_ERROR, &error, &size) == 0 && error == 0;
}

Task carry(std::shared_ptr<Connection> connection, Destination destination) {
  const Side far = destination.side;
  const Side near = far == Side::tenant ? Side::node : Side::tenant;
  for (const SockAddr& endpoint : destination.endpoints) {
    const bool connected =
        co_await connect_to(*connection, far, endpoint, &endpoint == &destination.endpoints.back());
    if (connected) {
      const Hub& hub = *connection->pool->hub;
      spawn(hub, pump(connection, connection->client, connection->server, far));
      spawn(hub, pump(connection, connection->server, connection->client, near));
      co_return;
    }
  }
}

void accept_one(const std::shared_ptr<Pool>& pool, int listener, const Destination& destination) {
  sys::Fd client(accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!client) {
    // Any other error is that one connection's.
    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) {
      throw sys::Error::system(errno, "accept a connection for a relay");
    }
    return;
  }
  prepare(client.get());
  if (pool->connections >= pool->limit) {
    pool->hub->warn(
        sys::Error(fmt::format("the relay for {} is at its limit of {} connections, and resets new ones",
                               pool->purpose, pool->limit),
                   "look for a client that does not close its connections"));
    return;
  }
  const auto connection = std::make_shared<Connection>(pool);
  if (connection->client.adopt(std::move(client))) {
    spawn(*pool->hub, carry(connection, destination));
  }
}

}  // namespace

StreamRelay::StreamRelay(std::shared_ptr<Hub> hub, std::size_t limit, std::string purpose)
    : pool_(std::make_shared<Pool>(Pool{std::move(hub), limit, std::move(purpose)})) {}

void StreamRelay::serve(int listener, Destination destination) const {
  pool_->hub->watch(listener, [pool = pool_, listener, destination = std::move(destination)] {
    accept_one(pool, listener, destination);
  });
}

}  // namespace ranchshim::netns
