// The traffic that the launcher carries itself: loopback and IPv6 clients into the tenant, and DNS out of it.
#pragma once

#include <functional>
#include <memory>

#include "netns/claims/claims.h"
#include "netns/kernel/namespace.h"
#include "netns/settings.h"

namespace boost::asio {
class io_context;
}

namespace ranchshim::netns {

class Hub;

// For each tenant.
inline constexpr std::size_t max_relayed_connections = 1024;
inline constexpr std::size_t max_relayed_udp_clients = 512;
inline constexpr std::size_t max_dns_connections = 128;
inline constexpr std::size_t max_dns_queries = 256;

class Relays {
 public:
  // `tenant` and `claims` must outlive this object.
  Relays(boost::asio::io_context& io, const Namespace& tenant, const Claims& claims,
         const NetworkSettings& settings);
  Relays(const Relays&) = delete;
  Relays& operator=(const Relays&) = delete;
  ~Relays() { stop(); }

  // Runs `task` from the event loop whenever `fd` is readable. Its Error becomes a warning.
  void watch(int fd, std::function<void()> task) const;
  [[nodiscard]] Traffic traffic() const;

 private:
  void serve_ports() const;
  void serve_dns(const std::vector<IpAddress>& resolvers) const;
  void stop() const noexcept;

  const Claims& claims_;
  sys::Fd dns_datagrams_;
  sys::Fd dns_streams_;
  std::shared_ptr<Hub> hub_;
};

}  // namespace ranchshim::netns
