// Asio's event loop behind owners whose callbacks end with them. A callback may destroy its own owner.
#pragma once

#include <functional>
#include <memory>

#include "sys/units.h"

namespace boost::asio {
class io_context;
}

namespace ranchshim::sys {

using Callback = std::function<void()>;

class Loop {
 public:
  Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop();

  [[nodiscard]] boost::asio::io_context& context() const { return *context_; }
  // Until stop(). An exception from a callback comes out here.
  void run();
  void stop();

 private:
  std::unique_ptr<boost::asio::io_context> context_;
};

// Calls back for as long as the descriptor is readable. It must outlive the watch, which makes it
// non-blocking.
class Watch {
 public:
  Watch(Loop& loop, int fd, Callback on_readable);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Calls back once.
class Timer {
 public:
  Timer(Loop& loop, Duration delay, Callback on_expiry);
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace ranchshim::sys
