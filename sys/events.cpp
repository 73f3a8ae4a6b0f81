#include "sys/events.h"

// Asio 1.81 uses std::exchange without including it.
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>

#include "sys/error.h"

namespace ranchshim::sys {

namespace asio = boost::asio;

Loop::Loop() : context_(std::make_unique<asio::io_context>(1)) {}

Loop::~Loop() = default;

void Loop::run() {
  context_->run();
}

void Loop::stop() {
  context_->stop();
}

struct Watch::State {
  asio::posix::stream_descriptor descriptor;
  Callback callback;

  static void arm(const std::shared_ptr<State>& state) {
    state->descriptor.async_wait(asio::posix::descriptor_base::wait_read,
                                 [state](const boost::system::error_code&) {
                                   if (state->descriptor.is_open()) {
                                     state->callback();
                                   }
                                   if (state->descriptor.is_open()) {
                                     arm(state);
                                   }
                                 });
  }
};

Watch::Watch(Loop& loop, int fd, Callback on_readable) try
    : state_(std::make_shared<State>(State{{loop.context(), fd}, std::move(on_readable)})) {
  State::arm(state_);
} catch (const boost::system::system_error& error) {
  throw Error::system(error.code().value(), "watch a descriptor");
}

Watch::~Watch() {
  state_->descriptor.release();
}

struct Timer::State {
  asio::steady_timer timer;
  Callback callback;
};

Timer::Timer(Loop& loop, Duration delay, Callback on_expiry) try
    : state_(
          std::make_shared<State>(State{asio::steady_timer(loop.context(), delay), std::move(on_expiry)})) {
  // Weak, so that the owner's end cancels the wait, and disarms a handler that is already queued.
  state_->timer.async_wait([weak = std::weak_ptr(state_)](const boost::system::error_code&) {
    if (const auto state = weak.lock()) {
      state->callback();
    }
  });
} catch (const boost::system::system_error& error) {
  throw Error::system(error.code().value(), "set a timer");
}

Timer::~Timer() = default;

}  // namespace ranchshim::sys
