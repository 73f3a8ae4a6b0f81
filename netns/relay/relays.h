// The traffic that the launcher carries itself: loopback and IPv6 clients into the tenant, and DNS out of it.
#pragma once

#include "netns/claims/claims.h"
#include "netns/relay/datagram.h"
#include "netns/relay/dns.h"
#include "netns/relay/listener_set.h"
#include "netns/relay/stream.h"

namespace ranchshim::netns {

// For each tenant.
inline constexpr std::size_t max_relayed_connections = 1024;
inline constexpr std::size_t max_relayed_udp_clients = 512;
inline constexpr std::size_t max_dns_connections = 128;
inline constexpr std::size_t max_dns_queries = 256;

class Relays {
 public:
  // `loop`, `tenant` and `claims` must outlive this object.
  Relays(sys::Loop& loop, const Namespace& tenant, const Claims& claims, const NetworkSettings& settings);
  Relays(const Relays&) = delete;
  Relays& operator=(const Relays&) = delete;
  ~Relays() { shut_ports(); }

  // Runs `task` from the event loop whenever `fd` is readable. Its Error becomes a warning.
  void watch(int fd, sys::Callback task) { listeners_.add(fd, std::move(task)); }
  [[nodiscard]] Traffic traffic() const { return context_.traffic(); }

 private:
  void serve(const HeldPort& port);
  [[nodiscard]] SockAddr server_of(const HeldPort& port) const;
  void shut_ports() const noexcept;

  const Claims& claims_;
  RelayContext context_;
  sys::Fd dns_datagrams_;
  sys::Fd dns_streams_;
  PipePool pipes_;
  StreamRelay connections_;
  DatagramRelay udp_clients_;
  StreamRelay dns_connections_;
  DnsRelay dns_queries_;
  ListenerSet listeners_;
};

}  // namespace ranchshim::netns
