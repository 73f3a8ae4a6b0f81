// The traffic that the launcher carries itself: loopback and IPv6 clients into the tenant, and DNS out of it.
#pragma once

#include "netns/claims/claims.h"
#include "netns/relay/datagram.h"
#include "netns/relay/dns.h"
#include "netns/relay/listener_set.h"
#include "netns/relay/stream.h"

namespace ranchshim::netns {

class Relays {
 public:
  // `loop`, `tenant` and `claims` must outlive this object.
  Relays(sys::Loop& loop, const Namespace& tenant, const Claims& claims, const NetworkSettings& settings);
  Relays(const Relays&) = delete;
  Relays& operator=(const Relays&) = delete;
  ~Relays() { shut_ports(); }

  void set_resolvers(const std::vector<IpAddress>& resolvers);
  [[nodiscard]] Traffic traffic() const { return context_.traffic(); }

 private:
  void serve(const HeldPort& port);
  [[nodiscard]] SockAddr server_of(const HeldPort& port) const;
  void shut_ports() const noexcept;

  const Claims& claims_;
  RelayContext context_;
  std::vector<IpAddress> resolvers_;
  sys::Fd dns_datagrams_;
  sys::Fd dns_streams_;
  WorkBudget dns_budget_;
  PipePool pipes_;
  StreamRelay connections_;
  DatagramRelay udp_clients_;
  StreamRelay dns_connections_;
  DnsRelay dns_queries_;
  ListenerSet dns_listeners_;
  ListenerSet listeners_;
};

}  // namespace ranchshim::netns
