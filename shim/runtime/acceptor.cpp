#include "shim/runtime/acceptor.h"

#include <sys/socket.h>

#include "shim/runtime/log.h"

namespace ranchshim::shim {

Acceptor::Acceptor(sys::Loop& loop, int listener, std::function<void(sys::Fd)> on_connection)
    : loop_(loop), listener_(listener), on_connection_(std::move(on_connection)) {
  listen();
}

void Acceptor::listen() {
  watch_.emplace(loop_, listener_, [this] { accept(); });
}

void Acceptor::accept() {
  try {
    sys::Fd socket(::accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket && (errno == EAGAIN || errno == ECONNABORTED)) {
      return;
    }
    sys::check(socket.get(), "accept a connection");
    on_connection_(std::move(socket));
  } catch (const sys::Error& error) {
    // Out of descriptors, most likely. The listener stays readable, and watching it now would spin.
    log::warn(error);
    watch_.reset();
    pause_.emplace(loop_, std::chrono::seconds(1), [this] { listen(); });
  }
}

}  // namespace ranchshim::shim
