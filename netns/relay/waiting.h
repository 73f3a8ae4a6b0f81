// What the relays' coroutines wait on. This is the one header of netns that includes Asio.
#pragma once

#include <boost/asio/awaitable.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <chrono>

#include "netns/relay/hub.h"

namespace ranchshim::netns {

namespace asio = boost::asio;
using Clock = std::chrono::steady_clock;
using Task = asio::awaitable<void>;

// Keep co_await out of the conditions of `if` and `while`: g++ 12.2 miscompiles some of them (bug 106188).
void spawn(const Hub& hub, Task task);

class Socket final : public Hub::Member {
 public:
  explicit Socket(const std::shared_ptr<Hub>& hub) : Member(hub), descriptor_(hub->io()) {}

  // False where `socket` is empty or cannot be watched.
  bool adopt(sys::Fd socket);
  void close() noexcept override;

  [[nodiscard]] int fd() { return descriptor_.native_handle(); }
  // False once it is closed.
  asio::awaitable<bool> readable() { return wait(asio::posix::stream_descriptor::wait_read); }
  asio::awaitable<bool> writable() { return wait(asio::posix::stream_descriptor::wait_write); }

 private:
  asio::awaitable<bool> wait(asio::posix::stream_descriptor::wait_type event);

  asio::posix::stream_descriptor descriptor_;
};

class Timer final : public Hub::Member {
 public:
  explicit Timer(const std::shared_ptr<Hub>& hub) : Member(hub), timer_(hub->io()) {}

  // False once it is closed.
  asio::awaitable<bool> sleep_until(Clock::time_point time);
  // Ends the present sleep early.
  void wake() noexcept;
  void close() noexcept override;
  [[nodiscard]] bool is_closed() const { return closed_; }

 private:
  asio::steady_timer timer_;
  bool closed_ = false;
};

}  // namespace ranchshim::netns
