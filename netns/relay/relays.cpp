#include "netns/relay/relays.h"

#include <csignal>

namespace ranchshim::netns {
namespace {

constexpr Port dns_port = 53;
// A query over UDP is one step. The tenant's own CoreDNS answers cluster names, and caches the others.
constexpr unsigned dns_steps_per_second = 1000;
constexpr unsigned dns_burst = 5000;

sys::Fd bind_resolver(const Namespace& tenant, int type) {
  sys::Fd listener = tenant.open_socket(AF_INET, type | SOCK_NONBLOCK);
  const SockAddr local(resolver_address, dns_port);
  sys::check(bind(listener.get(), local.data(), local.size()), "bind the tenant's DNS relay");
  if (type == SOCK_STREAM) {
    sys::check(listen(listener.get(), SOMAXCONN), "listen for the tenant's DNS queries");
  }
  return listener;
}

std::vector<SockAddr> endpoints_of(const std::vector<IpAddress>& resolvers) {
  std::vector<SockAddr> endpoints;
  endpoints.reserve(resolvers.size());
  for (const IpAddress& resolver : resolvers) {
    endpoints.emplace_back(resolver, dns_port);
  }
  return endpoints;
}

}  // namespace

Relays::Relays(sys::Loop& loop, const Namespace& tenant, const Claims& claims,
               const NetworkSettings& settings)
    : claims_(claims),
      context_(loop, tenant, claims.descriptor_count(), settings.warn),
      dns_datagrams_(bind_resolver(tenant, SOCK_DGRAM)),
      dns_streams_(bind_resolver(tenant, SOCK_STREAM)),
      dns_budget_(dns_steps_per_second, dns_burst),
      pipes_(context_),
      connections_(context_, pipes_, &RelayLimits::connections, "loopback and IPv6 clients"),
      udp_clients_(context_),
      dns_connections_(context_, pipes_, &RelayLimits::dns_connections, "DNS", &dns_budget_),
      dns_queries_(context_),
      dns_listeners_(context_, &dns_budget_),
      listeners_(context_) {
  // splice has no MSG_NOSIGNAL.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  set_resolvers(settings.resolvers);
  dns_listeners_.add(dns_datagrams_.get(), [this] { dns_queries_.take_query(dns_datagrams_.get()); });
  dns_listeners_.add(dns_streams_.get(), [this] {
    dns_connections_.accept(dns_streams_.get(), {Side::node, endpoints_of(resolvers_)});
  });
  try {
    for (const HeldPort& port : claims_.ports()) {
      if (port.mapping().tenant_port) {
        serve(port);
      }
    }
  } catch (...) {
    shut_ports();
    throw;
  }
}

void Relays::set_resolvers(const std::vector<IpAddress>& resolvers) {
  // A file that is rewritten with the same servers must not make the relay forget which of them are silent.
  if (resolvers != resolvers_) {
    resolvers_ = resolvers;
    context_.set_resolver_count(resolvers.size());
    dns_queries_.set_resolvers(endpoints_of(resolvers));
  }
}

void Relays::serve(const HeldPort& port) {
  port.open();
  if (port.mapping().protocol == Protocol::tcp) {
    listeners_.add(port.fd(), [this, &port] {
      connections_.accept(port.fd(), {Side::tenant, {server_of(port)}});
    });
  } else {
    Sender::prepare(port.fd());
    listeners_.add(port.fd(), [this, &port] { udp_clients_.pass_datagram(port.fd(), server_of(port)); });
  }
}

SockAddr Relays::server_of(const HeldPort& port) const {
  const PortMapping& mapping = port.mapping();
  // Programs trust their loopback, so only a port that is closed to the network may lead there.
  const bool is_private = mapping.host_ip && mapping.host_ip->is_loopback();
  return {is_private ? Address::of(127, 0, 0, 1) : claims_.address(), mapping.tenant_port.value()};
}

void Relays::shut_ports() const noexcept {
  for (const HeldPort& port : claims_.ports()) {
    port.shut();
  }
}

}  // namespace ranchshim::netns
