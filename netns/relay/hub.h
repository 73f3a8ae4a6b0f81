// What one run's relays share: the listening sockets, the way across the namespace boundary, and one switch
// that stops them all.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "netns/kernel/namespace.h"
#include "netns/kernel/socket.h"
#include "netns/settings.h"

namespace boost::asio {
class io_context;
}

namespace ranchshim::netns {

enum class Side { node, tenant };

// Where a relay sends what it gets.
struct Destination {
  Side side = Side::tenant;
  std::vector<SockAddr> endpoints;  // tried in order
};

// Coroutines share it, so it outlives the Network. After stop() they find their sockets closed, and end.
class Hub : public std::enable_shared_from_this<Hub> {
 public:
  // Something that a coroutine waits on.
  class Member {
   public:
    explicit Member(std::shared_ptr<Hub> hub) : hub_(std::move(hub)) { hub_->members_.insert(this); }
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;
    virtual ~Member() { hub_->members_.erase(this); }

    virtual void close() noexcept = 0;

   private:
    std::shared_ptr<Hub> hub_;
  };

  // Takes one connection or datagram from a listener. It throws where the launcher lacks the means.
  using Handler = std::function<void()>;

  Hub(boost::asio::io_context& io, const Namespace& tenant, std::function<void(const sys::Error&)> warn);

  // `listener` must stay open until stop().
  void watch(int listener, Handler handler);
  void start();
  void stop() noexcept;

  [[nodiscard]] boost::asio::io_context& io() const { return io_; }
  // A non-blocking socket. Empty, with a warning, where there is none to be had.
  sys::Fd open_socket(Side side, int family, int type);
  // Passes each text on once: a flood must not fill the log too.
  void warn(const sys::Error& error);

  void count(Side receiver, std::size_t bytes) {
    (receiver == Side::tenant ? traffic_.bytes_in : traffic_.bytes_out) += bytes;
  }
  [[nodiscard]] Traffic traffic() const { return traffic_; }

  // Calls the handlers of the listeners that are ready. False if one of them failed.
  bool serve(int listeners);

 private:
  boost::asio::io_context& io_;
  const Namespace* tenant_;  // null once stopped
  std::function<void(const sys::Error&)> warn_;
  // An epoll set. A range can have thousands of listeners, and this way an idle one costs no coroutine.
  sys::Fd listeners_;
  std::vector<Handler> handlers_;
  std::set<Member*> members_;
  std::set<std::string> warnings_;
  Traffic traffic_;
};

}  // namespace ranchshim::netns
