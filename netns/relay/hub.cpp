#include "netns/relay/hub.h"

#include <sys/epoll.h>

#include "netns/relay/waiting.h"

namespace ranchshim::netns {
namespace {

struct Listeners {
  explicit Listeners(const std::shared_ptr<Hub>& hub) : set(hub), pause(hub) {}

  Socket set;
  Timer pause;
};

Task serve_listeners(std::shared_ptr<Hub> hub, std::unique_ptr<Listeners> listeners) {
  while (true) {
    const bool is_open = co_await listeners->set.readable();
    if (!is_open) {
      break;
    }
    if (!hub->serve(listeners->set.fd())) {
      // The listener is still ready, so trying again at once would spin.
      co_await listeners->pause.sleep_until(Clock::now() + std::chrono::milliseconds(100));
    }
  }
}

}  // namespace

Hub::Hub(asio::io_context& io, const Namespace& tenant, std::function<void(const sys::Error&)> warn)
    : io_(io),
      tenant_(&tenant),
      warn_(std::move(warn)),
      listeners_(sys::check(epoll_create1(EPOLL_CLOEXEC), "create the relays' epoll set")) {}

void Hub::watch(int listener, Handler handler) {
  epoll_event event{EPOLLIN, {.u64 = handlers_.size()}};
  handlers_.push_back(std::move(handler));
  sys::check(epoll_ctl(listeners_.get(), EPOLL_CTL_ADD, listener, &event), "watch a relay's socket");
}

void Hub::start() {
  auto listeners = std::make_unique<Listeners>(shared_from_this());
  if (!listeners->set.adopt(sys::Fd::duplicate(listeners_.get()))) {
    throw sys::Error("cannot watch the relays' sockets", "raise the sysctl fs.epoll.max_user_watches");
  }
  spawn(*this, serve_listeners(shared_from_this(), std::move(listeners)));
}

void Hub::stop() noexcept {
  tenant_ = nullptr;
  warn_ = nullptr;
  for (Member* const member : members_) {
    member->close();
  }
  listeners_.reset();
  handlers_.clear();
}

sys::Fd Hub::open_socket(Side side, int family, int type) {
  if (tenant_ == nullptr) {
    return {};
  }
  try {
    if (side == Side::tenant) {
      return tenant_->open_socket(family, type | SOCK_NONBLOCK);
    }
    return sys::Fd(
        sys::check(socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "open a socket for a relay"));
  } catch (const sys::Error& error) {
    warn(error);
    return {};
  }
}

void Hub::warn(const sys::Error& error) {
  if (warn_ && warnings_.insert(error.what()).second) {
    warn_(error.code() == EMFILE ? error.with_hint("raise the launcher's limit on open files") : error);
  }
}

bool Hub::serve(int listeners) {
  std::array<epoll_event, 32> events{};
  const int ready = epoll_wait(listeners, events.data(), events.size(), 0);
  bool succeeded = true;
  for (int i = 0; i < ready; ++i) {
    try {
      handlers_[events[static_cast<std::size_t>(i)].data.u64]();
    } catch (const sys::Error& error) {
      warn(error);
      succeeded = false;
    }
  }
  return succeeded;
}

void spawn(const Hub& hub, Task task) {
  asio::co_spawn(hub.io(), std::move(task), [](const std::exception_ptr& failure) {
    if (failure) {
      std::rethrow_exception(failure);
    }
  });
}

bool Socket::adopt(sys::Fd socket) {
  close();
  if (!socket) {
    return false;
  }
  boost::system::error_code error;
  descriptor_.assign(socket.get(), error);
  return !error && socket.release() >= 0;
}

void Socket::close() noexcept {
  boost::system::error_code ignored;
  descriptor_.close(ignored);
}

asio::awaitable<bool> Socket::wait(asio::posix::stream_descriptor::wait_type event) {
  boost::system::error_code error;
  co_await descriptor_.async_wait(event, asio::redirect_error(asio::use_awaitable, error));
  // It may have been closed after the event, and before our turn came.
  co_return !error && descriptor_.is_open();
}

asio::awaitable<bool> Timer::sleep_until(Clock::time_point time) {
  if (!closed_) {
    boost::system::error_code woken;
    timer_.expires_at(time);
    co_await timer_.async_wait(asio::redirect_error(asio::use_awaitable, woken));
  }
  co_return !closed_;
}

void Timer::wake() noexcept {
  timer_.cancel();
}

void Timer::close() noexcept {
  closed_ = true;
  wake();
}

}  // namespace ranchshim::netns
