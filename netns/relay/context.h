// What one run's relays share: the loop, sockets on either side of the namespace boundary, warnings and
// counts.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>

#include "netns/kernel/namespace.h"
#include "netns/kernel/socket.h"
#include "netns/relay/limits.h"
#include "netns/settings.h"
#include "sys/events.h"

namespace ranchshim::netns {

enum class Side { node, tenant };

// A socket that ends together with its callbacks.
class WatchedSocket {
 public:
  WatchedSocket(sys::Loop& loop, sys::Fd socket) : socket_(std::move(socket)), watch_(loop, socket_.get()) {}

  [[nodiscard]] int fd() const { return socket_.get(); }
  // Each calls back once.
  void when_readable(sys::Callback callback) const { watch_.when_readable(std::move(callback)); }
  void when_writable(sys::Callback callback) const { watch_.when_writable(std::move(callback)); }

 private:
  sys::Fd socket_;
  sys::Watch watch_;
};

class RelayContext {
 public:
  // `claimed` descriptors hold the tenant's address and ports.
  RelayContext(sys::Loop& loop, const Namespace& tenant, std::size_t claimed,
               std::function<void(const sys::Error&)> warn)
      : loop_(loop), tenant_(tenant), claimed_(claimed), warn_(std::move(warn)) {}

  [[nodiscard]] sys::Loop& loop() const { return loop_; }
  // For the limit on open files as it is now, so that `prlimit` takes effect.
  [[nodiscard]] RelayLimits limits() const;
  void set_resolver_count(std::size_t count) { resolver_count_ = count; }
  // Warns that a limit is reached. Where the limit on open files has lowered it, the hint says so.
  void warn_of_limit(std::size_t RelayLimits::*limit, const std::string& message, const std::string& hint);
  // A non-blocking socket. Null, with a warning, where there is none to be had.
  std::unique_ptr<WatchedSocket> open_socket(Side side, int family, int type);
  // Passes each text on once: a flood must not fill the log too.
  void warn(const sys::Error& error);

  void count(Side receiver, std::size_t bytes) {
    (receiver == Side::tenant ? traffic_.bytes_in : traffic_.bytes_out) += bytes;
  }
  [[nodiscard]] Traffic traffic() const { return traffic_; }

 private:
  sys::Loop& loop_;
  const Namespace& tenant_;
  std::size_t claimed_;
  std::size_t resolver_count_ = 0;
  std::function<void(const sys::Error&)> warn_;
  std::set<std::string> warnings_;
  Traffic traffic_;
};

}  // namespace ranchshim::netns
