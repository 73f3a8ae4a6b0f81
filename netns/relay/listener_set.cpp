#include "netns/relay/listener_set.h"

#include <sys/epoll.h>

#include <array>

namespace ranchshim::netns {

ListenerSet::ListenerSet(RelayContext& context)
    : context_(context),
      epoll_(sys::check(epoll_create1(EPOLL_CLOEXEC), "create the relays' epoll set")),
      watch_(context.loop(), epoll_.get()) {
  wait();
}

void ListenerSet::add(int listener, sys::Callback handler) {
  epoll_event event{EPOLLIN, {.u64 = handlers_.size()}};
  handlers_.push_back(std::move(handler));
  sys::check(epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, listener, &event), "watch a relay's socket");
}

void ListenerSet::wait() {
  watch_.when_readable([this] { serve(); });
}

void ListenerSet::serve() {
  std::array<epoll_event, 32> events{};
  const int ready = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  bool has_failed = false;
  for (int i = 0; i < ready; ++i) {
    try {
      handlers_[events[static_cast<std::size_t>(i)].data.u64]();
    } catch (const sys::Error& error) {
      context_.warn(error);
      has_failed = true;
    }
  }
  if (has_failed) {
    // The listener is still ready, so trying again at once would spin.
    pause_.emplace(context_.loop(), std::chrono::milliseconds(100), [this] { wait(); });
  } else {
    wait();
  }
}

}  // namespace ranchshim::netns
