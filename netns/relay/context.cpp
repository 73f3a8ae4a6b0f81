#include "netns/relay/context.h"

#include <sys/resource.h>

namespace ranchshim::netns {

RelayLimits RelayContext::limits() const {
  rlimit files{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(RLIMIT_NOFILE, &files);
  return fit_relay_limits(files.rlim_cur, claimed_, resolver_count_);
}

void RelayContext::warn_of_limit(std::size_t RelayLimits::*limit, const std::string& message,
                                 const std::string& hint) {
  const bool is_lowered = limits().*limit < RelayLimits{}.*limit;
  warn(sys::Error(message, is_lowered ? "raise the launcher's limit on open files, or " + hint : hint));
}

std::unique_ptr<WatchedSocket> RelayContext::open_socket(Side side, int family, int type) {
  try {
    if (side == Side::tenant) {
      return std::make_unique<WatchedSocket>(loop_, tenant_.open_socket(family, type | SOCK_NONBLOCK));
    }
    sys::Fd opened(
        sys::check(socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "open a socket for a relay"));
    return std::make_unique<WatchedSocket>(loop_, std::move(opened));
  } catch (const sys::Error& error) {
    warn(error);
    return nullptr;
  }
}

void RelayContext::warn(const sys::Error& error) {
  if (warn_ && warnings_.insert(error.what()).second) {
    warn_(error.code() == EMFILE ? error.with_hint("raise the launcher's limit on open files") : error);
  }
}

}  // namespace ranchshim::netns
