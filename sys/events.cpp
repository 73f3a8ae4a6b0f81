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
  using Event = asio::posix::descriptor_base::wait_type;

  asio::posix::stream_descriptor descriptor;
  Callback on_readable;

  static void wait(const std::shared_ptr<State>& state, Event event, Callback callback) {
    state->descriptor.async_wait(event,
                                 [state, callback = std::move(callback)](const boost::system::error_code&) {
                                   // The owner may have ended after the event, and before our turn came.
                                   if (state->descriptor.is_open()) {
                                     callback();
                                   }
                                 });
  }

  static void keep_reading(const std::shared_ptr<State>& state) {
    wait(state, Event::wait_read, [state] {
      const auto go_on = [&] {
        if (state->descriptor.is_open()) {
          keep_reading(state);
        }
      };
      try {
        state->on_readable();
      } catch (...) {
        // Whoever catches it may run the loop again.
        go_on();
        throw;
      }
      go_on();
    });
  }
};

Watch::Watch(Loop& loop, int fd) try : state_(std::make_shared<State>(State{{*loop.context_, fd}, {}})) {
} catch (const boost::system::system_error& error) {
  const int code = error.code().value();
  throw Error::system(code, "watch a descriptor",
                      code == ENOSPC ? "raise the sysctl fs.epoll.max_user_watches" : "");
}

Watch::Watch(Loop& loop, int fd, Callback on_readable) : Watch(loop, fd) {
  state_->on_readable = std::move(on_readable);
  State::keep_reading(state_);
}

void Watch::when_readable(Callback callback) const {
  State::wait(state_, State::Event::wait_read, std::move(callback));
}

void Watch::when_writable(Callback callback) const {
  State::wait(state_, State::Event::wait_write, std::move(callback));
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
          std::make_shared<State>(State{asio::steady_timer(*loop.context_, delay), std::move(on_expiry)})) {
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
