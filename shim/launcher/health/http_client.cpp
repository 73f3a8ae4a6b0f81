#include "shim/launcher/health/http_client.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "netns/kernel/socket.h"
#include "sys/openssl.h"

namespace ranchshim::shim {
namespace {

namespace http = boost::beast::http;

// It must fit into the room that a container's limit leaves the launcher.
constexpr std::uint64_t largest_body = std::uint64_t{12} << 20U;

// For the status line and the header, together with those of any interim answers.
constexpr std::uint32_t largest_head = 64U << 10U;

using Stream = std::unique_ptr<BIO, void (*)(BIO*)>;

void require(bool succeeded, std::string_view action) {
  if (succeeded) {
    return;
  }
  const unsigned long code = OPENSSL(ERR_peek_error)();
  const char* const reason =
      ERR_SYSTEM_ERROR(code) ? std::strerror(ERR_GET_REASON(code)) : OPENSSL(ERR_reason_error_string)(code);
  throw sys::Error(
      fmt::format("cannot {}: {}", action, reason != nullptr ? reason : "the connection was closed"));
}

void read_more(BIO* stream, std::string& received) {
  std::array<char, 4096> block{};
  const int count = OPENSSL(BIO_read)(stream, block.data(), block.size());
  require(count > 0, "read the answer");
  received.append(block.data(), static_cast<std::size_t>(count));
}

// Reads up to the end of the final answer's header, or until it is plain that the parser will refuse it.
std::string read_final_head(BIO* stream) {
  constexpr std::string_view protocol = "HTTP/1.";
  constexpr std::size_t status_start = std::string_view("HTTP/1.1 ").size();
  constexpr std::size_t status_end = status_start + 3;
  std::string received;
  std::size_t room = largest_head;
  while (received.starts_with(protocol.substr(0, received.size()))) {
    const std::size_t end = received.find("\r\n\r\n");
    if (std::min(end, received.size()) + 4 > room) {
      throw sys::Error(fmt::format("the answer's header is larger than {} KiB", largest_head >> 10U));
    }
    if (end == std::string::npos && received.find("\n\n") == std::string::npos) {
      read_more(stream, received);
    } else if (end == std::string::npos || end < status_end) {
      break;
    } else if (received[status_start] == '1' && received.compare(status_start, 3, "101") != 0) {
      // After 101 no other answer follows.
      received.erase(0, end + 4);
      room -= end + 4;
    } else {
      // Beast insists on the space before a reason phrase even where there is none.
      if (received[status_end] == '\r') {
        received.insert(status_end, " ");
      }
      break;
    }
  }
  return received;
}

void start_tls(Stream& stream, const tenants::Check& check) {
  require(OPENSSL(OPENSSL_init_ssl)(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr) == 1, "set up TLS");
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context(
      OPENSSL(SSL_CTX_new)(OPENSSL(TLS_client_method)()), OPENSSL(SSL_CTX_free));
  require(context != nullptr, "set up TLS");
  // Or OpenSSL would ask the terminal for the password of an encrypted key.
  OPENSSL(SSL_CTX_set_default_passwd_cb)(context.get(), [](char*, int, int, void*) { return -1; });
  if (check.ca_file) {
    require(OPENSSL(SSL_CTX_load_verify_file)(context.get(), check.ca_file->c_str()) == 1,
            fmt::format("read {}", *check.ca_file));
    OPENSSL(SSL_CTX_set_verify)(context.get(), SSL_VERIFY_PEER, nullptr);
  }
  if (check.cert_file && check.key_file) {
    require(OPENSSL(SSL_CTX_use_certificate_chain_file)(context.get(), check.cert_file->c_str()) == 1,
            fmt::format("read {}", *check.cert_file));
    require(
        OPENSSL(SSL_CTX_use_PrivateKey_file)(context.get(), check.key_file->c_str(), SSL_FILETYPE_PEM) == 1,
        fmt::format("use {}", *check.key_file));
  }
  BIO* const tls = OPENSSL(BIO_new_ssl)(context.get(), 1);
  require(tls != nullptr, "set up TLS");
  stream.reset(OPENSSL(BIO_push)(tls, stream.release()));
  SSL* session = nullptr;
  OPENSSL(BIO_ctrl)(tls, BIO_C_GET_SSL, 0, &session);
  require(OPENSSL(SSL_set1_host)(session, check.host.c_str()) == 1, "set up TLS");
  const bool shook_hands = OPENSSL(BIO_ctrl)(tls, BIO_C_DO_STATE_MACHINE, 0, nullptr) == 1;
  if (const long verdict = OPENSSL(SSL_get_verify_result)(session); check.ca_file && verdict != X509_V_OK) {
    throw sys::Error(fmt::format("the server's certificate is refused: {}",
                                 OPENSSL(X509_verify_cert_error_string)(verdict)));
  }
  require(shook_hands, "complete the TLS handshake");
}

}  // namespace

HttpClient::HttpClient(int socket, const tenants::Check& check)
    : socket_(socket), host_(to_string(check.peer)) {
  const netns::SockAddr peer(check.peer.address, check.peer.port);
  sys::check(::connect(socket, peer.data(), peer.size()), "connect");
  if (check.kind == tenants::Check::Kind::tcp) {
    return;
  }
  OPENSSL(ERR_clear_error)();
  stream_ = {OPENSSL(BIO_new_socket)(socket, BIO_NOCLOSE), OPENSSL(BIO_free_all)};
  require(stream_ != nullptr, "use the socket");
  if (check.kind == tenants::Check::Kind::https) {
    start_tls(stream_, check);
  }
}

HttpAnswer HttpClient::get_status(std::string_view target) {
  HttpAnswer answer = exchange("GET", target, "Connection: close\r\n", "", false);
  // Closing with the body unread would reset the connection, and the server would log that at every check.
  std::array<char, 16384> body{};
  ::shutdown(socket_, SHUT_WR);
  ::recv(socket_, body.data(), body.size(), MSG_DONTWAIT);
  return answer;
}

HttpAnswer HttpClient::get(std::string_view target) {
  return exchange("GET", target, "", "", true);
}

HttpAnswer HttpClient::patch(std::string_view target, std::string_view json_patch) {
  return exchange(
      "PATCH", target,
      fmt::format("Content-Type: application/json-patch+json\r\nContent-Length: {}\r\n", json_patch.size()),
      json_patch, true);
}

HttpAnswer HttpClient::exchange(std::string_view method, std::string_view target, std::string_view headers,
                                std::string_view body, bool reads_body) {
  const std::string request = fmt::format("{} {} HTTP/1.1\r\nHost: {}\r\nUser-Agent: ranchshim\r\n{}\r\n{}",
                                          method, target, host_, headers, body);
  require(OPENSSL(BIO_puts)(stream_.get(), request.c_str()) > 0, "send the request");

  http::response_parser<http::string_body> parser;
  parser.skip(!reads_body);
  parser.eager(true);
  parser.body_limit(largest_body);
  parser.header_limit(largest_head + 1);
  for (std::string received = read_final_head(stream_.get());; read_more(stream_.get(), received)) {
    boost::system::error_code error;
    received.erase(0, parser.put(boost::asio::buffer(received), error));
    if (error == http::error::body_limit) {
      throw sys::Error::system(EFBIG, "read the answer");
    }
    if (error && error != http::error::need_more) {
      throw sys::Error(fmt::format("the answer is not HTTP: {}", error.message()));
    }
    if (parser.is_done()) {
      return {parser.get().result_int(), std::move(parser.get().body())};
    }
  }
}

}  // namespace ranchshim::shim
