#include "netns/relay/listener_set.h"

#include <sys/epoll.h>

#include <array>

namespace ranchshim::netns {

ListenerSet::ListenerSet(RelayContext& context, WorkBudget* budget)
    : context_(context),
      budget_(budget),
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
  sys::Duration pause =
      budget_ != nullptr ? budget_->spend(static_cast<std::size_t>(std::max(ready, 0))) : sys::Duration{};
  // After a failure the listener is still ready, so trying again at once would spin.
  pause = std::max(pause, sys::Duration(has_failed ? 100 : 0));
  if (pause.count() > 0) {
    pause_.emplace(context_.loop(), pause, [this] { wait(); });
  } else {
    wait();
  }
}

}  // namespace ranchshim::netns
