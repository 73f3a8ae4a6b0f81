#include "shim/fleet/up_socket.h"

#include "shim/runtime/log.h"
#include "sys/files.h"
#include "tenants/state/identity.h"
#include "tenants/state/runtime_entry.h"

namespace ranchshim::shim {
namespace {

sys::Path sockets_folder() {
  return tenants::runtime_dir() / "up";
}

}  // namespace

// Not named by the pid: containers that share the directory all have a PID 1.
UpSocket::UpSocket(sys::Loop& loop, ControlServer::Handler handler)
    : loop_(loop), handler_(std::move(handler)), name_(tenants::new_machine_id()) {
  keep_in_place();
}

UpSocket::~UpSocket() {
  std::error_code gone;
  std::filesystem::remove(sockets_folder() / name_, gone);
}

void UpSocket::keep_in_place() try {
  if (server_ && sys::stat_path(sockets_folder() / name_)) {
    return;
  }
  server_.reset();
  sys::make_directories(sockets_folder(), 0700);
  const sys::Dir folder = sys::Dir::open(sockets_folder());
  // One that is taken for dead between its bind and its listen comes back at its next look.
  for (const std::string& name : folder.list()) {
    if (!connect_to_up(name)) {
      folder.remove_tree(name);
    }
  }
  listener_ = sys::listen_for_channels(folder, name_);
  server_.emplace(loop_, listener_.get(), handler_);
  has_failed_ = false;
} catch (const sys::Error& error) {
  if (!std::exchange(has_failed_, true)) {
    log::warn(error.with_hint("until that is mended, only SIGHUP reloads the tenant files"));
  }
}

std::vector<std::string> up_socket_names() {
  const auto folder = sys::Dir::open_if_exists(sockets_folder());
  return folder ? folder->list() : std::vector<std::string>{};
}

std::optional<sys::Channel> connect_to_up(const std::string& name) {
  const auto folder = sys::Dir::open_if_exists(sockets_folder());
  return folder ? sys::Channel::connect(*folder, name) : std::nullopt;
}

}  // namespace ranchshim::shim
