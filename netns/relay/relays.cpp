#include "netns/relay/relays.h"

#include <csignal>

#include "netns/relay/datagram.h"
#include "netns/relay/dns.h"
#include "netns/relay/stream.h"

namespace ranchshim::netns {
namespace {

constexpr Port dns_port = 53;

sys::Fd bind_resolver(const Namespace& tenant, int type) {
  sys::Fd listener = tenant.open_socket(AF_INET, type | SOCK_NONBLOCK);
  const SockAddr local(resolver_address, dns_port);
  sys::check(bind(listener.get(), local.data(), local.size()), "bind the tenant's DNS relay");
  if (type == SOCK_STREAM) {
    sys::check(listen(listener.get(), SOMAXCONN), "listen for the tenant's DNS queries");
  }
  return listener;
}

}  // namespace

Relays::Relays(boost::asio::io_context& io, const Namespace& tenant, const Claims& claims,
               const NetworkSettings& settings)
    : claims_(claims),
      dns_datagrams_(bind_resolver(tenant, SOCK_DGRAM)),
      dns_streams_(bind_resolver(tenant, SOCK_STREAM)),
      hub_(std::make_shared<Hub>(io, tenant, settings.warn)) {
  // splice has no MSG_NOSIGNAL.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  try {
    serve_ports();
    serve_dns(settings.resolvers);
    hub_->start();
  } catch (...) {
    stop();
    throw;
  }
}

void Relays::watch(int fd, std::function<void()> task) const {
  hub_->watch(fd, std::move(task));
}

Traffic Relays::traffic() const {
  return hub_->traffic();
}

void Relays::serve_ports() const {
  const StreamRelay streams(hub_, max_relayed_connections, "loopback and IPv6 clients");
  const DatagramRelay datagrams(hub_, max_relayed_udp_clients);
  for (const HeldPort& port : claims_.ports()) {
    const PortMapping& mapping = port.mapping();
    if (!mapping.tenant_port) {
      continue;
    }
    // Programs trust their loopback, so only a port that is closed to the network may lead there.
    const bool is_private = mapping.host_ip && mapping.host_ip->is_loopback();
    const SockAddr server(is_private ? Address::of(127, 0, 0, 1) : claims_.address(), *mapping.tenant_port);
    port.open();
    if (mapping.protocol == Protocol::tcp) {
      streams.serve(port.fd(), {Side::tenant, {server}});
    } else {
      datagrams.serve(port.fd(), server);
    }
  }
}

void Relays::serve_dns(const std::vector<IpAddress>& resolvers) const {
  std::vector<SockAddr> endpoints;
  endpoints.reserve(resolvers.size());
  for (const IpAddress& resolver : resolvers) {
    endpoints.emplace_back(resolver, dns_port);
  }
  StreamRelay(hub_, max_dns_connections, "DNS").serve(dns_streams_.get(), {Side::node, endpoints});
  serve_dns_queries(hub_, dns_datagrams_.get(), endpoints, max_dns_queries);
}

void Relays::stop() const noexcept {
  hub_->stop();
  for (const HeldPort& port : claims_.ports()) {
    port.shut();
  }
}

}  // namespace ranchshim::netns
