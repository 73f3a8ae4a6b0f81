#include "netns/kernel/namespace.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>

#include <cstdio>
#include <cstdlib>

#include "sys/error.h"
#include "sys/files.h"

namespace ranchshim::netns {
namespace {

// Whatever we did next would happen in the tenant's namespace, so there is no going on.
void return_or_abort(const sys::Fd& home) noexcept {
  if (setns(home.get(), CLONE_NEWNET) < 0) {
    std::perror("ranchshim: cannot return to the launcher's network namespace");
    std::abort();
  }
}

}  // namespace

Namespace::Namespace(sys::Fd other)
    : home_(sys::open_file("/proc/self/ns/net", O_RDONLY)), other_(std::move(other)) {}

void Namespace::visit(const std::function<void()>& body) const {
  sys::check(setns(other_.get(), CLONE_NEWNET), "enter the tenant's network namespace");
  try {
    body();
  } catch (...) {
    return_or_abort(home_);
    throw;
  }
  return_or_abort(home_);
}

sys::Fd Namespace::open_socket(int domain, int type) const {
  sys::Fd result;
  visit([&] {
    result = sys::Fd(sys::check(socket(domain, type | SOCK_CLOEXEC, 0), "open a socket in the tenant"));
  });
  return result;
}

}  // namespace ranchshim::netns
