// A small HTTP server for probes and scrapes. No client can make it wait or grow: each connection has a
// deadline and a size limit and gets one answer, and the oldest makes way when there are too many.
#pragma once

#include <memory>
#include <string>

#include "sys/events.h"
#include "sys/fd.h"
#include "tenants/config/supervision.h"

namespace ranchshim::shim {

struct Page {
  unsigned status = 200;
  std::string body;
  std::string_view content_type = "text/plain; charset=utf-8";
};

// Apart from the server, so that a taken port refuses a launch before anything is made.
sys::Fd listen_on(const tenants::SocketAddress& address);

class HttpServer {
 public:
  using Handler = std::function<Page(std::string_view path)>;

  HttpServer(sys::Loop& loop, int listener, Handler handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

 private:
  class Server;
  std::unique_ptr<Server> server_;
};

}  // namespace ranchshim::shim
