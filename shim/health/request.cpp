#include "shim/health/request.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <memory>

#include "netns/kernel/socket.h"
#include "shim/output/json.h"
#include "sys/files.h"

namespace ranchshim::shim {
namespace {

namespace http = boost::beast::http;

using Stream = std::unique_ptr<BIO, void (*)(BIO*)>;

void require(bool succeeded, std::string_view action) {
  if (succeeded) {
    return;
  }
  const unsigned long code = ERR_peek_error();
  const char* const reason =
      ERR_SYSTEM_ERROR(code) ? std::strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
  throw sys::Error(
      fmt::format("cannot {}: {}", action, reason != nullptr ? reason : "the connection was closed"));
}

void start_tls(Stream& stream, const tenants::Check& check) {
  // The image's openssl.cnf is for the image's own OpenSSL.
  require(OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr) == 1, "set up TLS");
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  require(context != nullptr, "set up TLS");
  // Or OpenSSL would ask the terminal for the password of an encrypted key.
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return -1; });
  if (check.ca_file) {
    require(SSL_CTX_load_verify_file(context.get(), check.ca_file->c_str()) == 1,
            fmt::format("read {}", *check.ca_file));
    SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  }
  if (check.cert_file && check.key_file) {
    require(SSL_CTX_use_certificate_chain_file(context.get(), check.cert_file->c_str()) == 1,
            fmt::format("read {}", *check.cert_file));
    require(SSL_CTX_use_PrivateKey_file(context.get(), check.key_file->c_str(), SSL_FILETYPE_PEM) == 1,
            fmt::format("use {}", *check.key_file));
  }
  BIO* const tls = BIO_new_ssl(context.get(), 1);
  require(tls != nullptr, "set up TLS");
  stream.reset(BIO_push(tls, stream.release()));
  SSL* session = nullptr;
  BIO_get_ssl(tls, &session);
  require(SSL_set1_host(session, check.host.c_str()) == 1, "set up TLS");
  const bool shook_hands = BIO_do_handshake(tls) == 1;
  if (const long verdict = SSL_get_verify_result(session); check.ca_file && verdict != X509_V_OK) {
    throw sys::Error(
        fmt::format("the server's certificate is refused: {}", X509_verify_cert_error_string(verdict)));
  }
  require(shook_hands, "complete the TLS handshake");
}

http::response<http::string_body> read_answer(BIO* stream, bool with_body) {
  http::response_parser<http::string_body> parser;
  parser.skip(!with_body);
  parser.eager(true);
  std::string received;
  while (!parser.is_done()) {
    std::array<char, 4096> block{};
    const int count = BIO_read(stream, block.data(), block.size());
    require(count > 0, "read the answer");
    received.append(block.data(), static_cast<std::size_t>(count));
    boost::system::error_code error;
    received.erase(0, parser.put(boost::asio::buffer(received), error));
    if (error && error != http::error::need_more) {
      throw sys::Error(fmt::format("the answer is not HTTP: {}", error.message()));
    }
  }
  return parser.release();
}

bool has_items(const std::string& body) {
  const Json list = Json::parse(body, nullptr, false);
  return list.is_object() && !list.value("items", Json()).empty();
}

}  // namespace

void make_request(int socket, const tenants::Check& check) {
  if (check.required_file && !sys::stat_path(*check.required_file)) {
    throw sys::Error(fmt::format("{} has not been written", *check.required_file));
  }
  const netns::Endpoint peer(check.peer.address, check.peer.port);
  sys::check(::connect(socket, peer.data(), peer.size()), "connect");
  if (check.kind == tenants::Check::Kind::tcp) {
    return;
  }
  ERR_clear_error();
  Stream stream(BIO_new_socket(socket, BIO_NOCLOSE), BIO_free_all);
  require(stream != nullptr, "use the socket");
  if (check.kind == tenants::Check::Kind::https) {
    start_tls(stream, check);
  }
  const std::string request =
      fmt::format("GET {} HTTP/1.1\r\nHost: {}\r\nUser-Agent: ranchshim\r\nConnection: close\r\n\r\n",
                  check.target, to_string(check.peer));
  require(BIO_puts(stream.get(), request.c_str()) > 0, "send the request");
  const auto answer = read_answer(stream.get(), !check.listed_kind.empty());
  const unsigned first_failure = check.target == check.target_once_ready ? 500 : 400;
  if (const unsigned status = answer.result_int(); status < 200 || status >= first_failure) {
    throw sys::Error(fmt::format("it answers with status {}", status));
  }
  if (!check.listed_kind.empty() && !has_items(answer.body())) {
    throw sys::Error(fmt::format("there is no {} yet", check.listed_kind));
  }
  // Closing with the body unread would reset the connection, and the server would log that at every check.
  std::array<char, 16384> body{};
  ::shutdown(socket, SHUT_WR);
  ::recv(socket, body.data(), body.size(), MSG_DONTWAIT);
}

}  // namespace ranchshim::shim
