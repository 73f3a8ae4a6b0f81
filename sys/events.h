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

  // Until stop(). An exception from a callback comes out here.
  void run();
  void stop();

 private:
  friend class Watch;
  friend class Timer;

  std::unique_ptr<boost::asio::io_context> context_;
};

// The descriptor must outlive the watch, which makes it non-blocking. It can have only one watch at a time.
class Watch {
 public:
  // Calls back for as long as the descriptor is readable.
  Watch(Loop& loop, int fd, Callback on_readable);
  // Calls back only when asked to.
  Watch(Loop& loop, int fd);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  // Each calls back once. An error on the descriptor, or its end, counts as both.
  void when_readable(Callback callback) const;
  void when_writable(Callback callback) const;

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
