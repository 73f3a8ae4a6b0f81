// The local socket through which `start`, `restart`, `reload` and `create` reach a running `up`. It is for
// root alone, and no interface.
#pragma once

#include <optional>

#include "shim/launcher/control.h"

namespace ranchshim::shim {

class UpSocket {
 public:
  UpSocket(sys::Loop& loop, ControlServer::Handler handler);
  UpSocket(const UpSocket&) = delete;
  UpSocket& operator=(const UpSocket&) = delete;
  ~UpSocket();

  // Makes it again if it has been deleted. A failure is logged once.
  void keep_in_place();

 private:
  sys::Loop& loop_;
  ControlServer::Handler handler_;
  std::string name_;
  sys::Fd listener_;
  std::optional<ControlServer> server_;
  bool has_failed_ = false;
};

// One for each `up` that has run here. One that was killed takes no connection.
std::vector<std::string> up_socket_names();
std::optional<sys::Channel> connect_to_up(const std::string& name);

}  // namespace ranchshim::shim
