// One blocking connection to a check's peer, over TLS where the check says so. It is meant for a worker
// process.
#pragma once

#include <openssl/bio.h>

#include <memory>
#include <string>

#include "tenants/config/supervision.h"

namespace ranchshim::shim {

struct HttpAnswer {
  unsigned status = 0;
  std::string body;
};

class HttpClient {
 public:
  // Connects `socket`. The check's files are read from the caller's root.
  HttpClient(int socket, const tenants::Check& check);

  // Reads no body, and ends the connection.
  HttpAnswer get_status(std::string_view target);
  // A body of more than a few MiB is an error (EFBIG).
  HttpAnswer get(std::string_view target);
  HttpAnswer patch(std::string_view target, std::string_view json_patch);

 private:
  HttpAnswer exchange(std::string_view method, std::string_view target, std::string_view headers,
                      std::string_view body, bool reads_body);

  int socket_;
  std::string host_;
  std::unique_ptr<BIO, void (*)(BIO*)> stream_{nullptr, nullptr};
};

}  // namespace ranchshim::shim
