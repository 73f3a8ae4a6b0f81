#include "shim/launcher/http_server.h"

#include <netinet/tcp.h>

#include <array>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <list>

#include "netns/kernel/socket.h"
#include "shim/runtime/acceptor.h"

namespace ranchshim::shim {
namespace {

namespace http = boost::beast::http;

constexpr std::size_t max_connections = 64;
constexpr std::uint32_t max_request_size = 8192;
constexpr std::chrono::seconds request_deadline{5};

struct Connection {
  sys::Fd socket;
  std::string received;
  http::request_parser<http::empty_body> parser;
  std::optional<sys::Watch> watch;
  std::optional<sys::Timer> deadline;
};

// In one write that never waits: every page is far smaller than a socket's buffer.
void send_page(const sys::Fd& socket, const Page& page, bool with_body) {
  const auto reason = http::obsolete_reason(http::int_to_status(page.status));
  const std::string text =
      fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{}",
                  page.status, std::string_view(reason.data(), reason.size()), page.content_type,
                  page.body.size(), with_body ? page.body : "");
  ::send(socket.get(), text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

}  // namespace

class HttpServer::Server {
 public:
  Server(sys::Loop& loop, int listener, Handler handler)
      : loop_(loop),
        handler_(std::move(handler)),
        acceptor_(loop, listener, [this](sys::Fd socket) { admit(std::move(socket)); }) {}

 private:
  using Place = std::list<Connection>::iterator;

  void admit(sys::Fd socket) {
    if (connections_.size() == max_connections) {
      connections_.pop_front();
    }
    const auto place = connections_.emplace(connections_.end());
    place->socket = std::move(socket);
    place->parser.header_limit(max_request_size);
    place->watch.emplace(loop_, place->socket.get(), [this, place] { read(place); });
    place->deadline.emplace(loop_, request_deadline, [this, place] { connections_.erase(place); });
    // A probe's request is usually there already. Answered now, no flood can push it out.
    read(place);
  }

  void read(Place place) {
    std::array<char, 2 * max_request_size> block{};
    const ssize_t count = ::recv(place->socket.get(), block.data(), block.size(), MSG_DONTWAIT);
    if (count < 0 && errno == EAGAIN) {
      return;
    }
    if (count <= 0 || take(*place, {block.data(), static_cast<std::size_t>(count)})) {
      connections_.erase(place);
    }
  }

  // True once the request has been answered.
  bool take(Connection& connection, std::string_view bytes) const {
    connection.received += bytes;
    boost::system::error_code error;
    connection.received.erase(0, connection.parser.put(boost::asio::buffer(connection.received), error));
    if (error == http::error::need_more) {
      return false;
    }
    const http::verb method = connection.parser.get().method();
    if (error) {
      send_page(connection.socket, {error == http::error::header_limit ? 431U : 400U, error.message() + '\n'},
                true);
    } else if (method != http::verb::get && method != http::verb::head) {
      send_page(connection.socket, {405, "only GET and HEAD\n"}, true);
    } else {
      const auto target = connection.parser.get().target();
      const std::string_view path(target.data(), std::min(target.find('?'), target.size()));
      send_page(connection.socket, handler_(path), method == http::verb::get);
    }
    return true;
  }

  sys::Loop& loop_;
  Handler handler_;
  std::list<Connection> connections_;
  Acceptor acceptor_;
};

sys::Fd listen_on(const tenants::SocketAddress& address) {
  const netns::SockAddr local(address.address, address.port);
  sys::Fd socket(
      sys::check(::socket(local.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "open a socket"));
  netns::set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  // A connection that sends nothing then stays in the kernel, and takes no place here.
  netns::set_option(socket.get(), IPPROTO_TCP, TCP_DEFER_ACCEPT, static_cast<int>(request_deadline.count()));
  if (::bind(socket.get(), local.data(), local.size()) < 0 || ::listen(socket.get(), SOMAXCONN) < 0) {
    const int code = errno;
    throw sys::Error::system(code, fmt::format("listen on {}", to_string(address)),
                             "choose another health.listen")
        .about("health.listen");
  }
  return socket;
}

HttpServer::HttpServer(sys::Loop& loop, int listener, Handler handler)
    : server_(std::make_unique<Server>(loop, listener, std::move(handler))) {}

HttpServer::~HttpServer() = default;

}  // namespace ranchshim::shim
