#include "netns/link/firewall.h"

#include <algorithm>

#include "netns/names.h"

namespace ranchshim::netns {
namespace {

constexpr Subnet loopback{Address::of(127, 0, 0, 0), 8};
// After dstnat (-100), so that host-port rules that are there already win.
constexpr int dnat_priority = -90;
// Before srcnat (100): a blanket masquerade could give a client an address inside the tenant's own ranges.
constexpr int snat_priority = 90;
constexpr const char* limit_chain = "connection_limit";

std::vector<Rule> published_ports(const Claims& claims) {
  // The relay serves these. Routing them off the loopback would take route_localnet.
  std::vector<Rule> rules{Rule().daddr(loopback).leave_chain(), Rule().saddr(loopback).leave_chain()};
  for (const Publication& publication : claims.publications()) {
    if (publication.host_ip && publication.host_ip->is_loopback()) {
      continue;
    }
    const Port host_port = publication.host_port.value();
    Rule& rule = rules.emplace_back().dport(publication.protocol, {host_port, host_port});
    if (publication.host_ip) {
      rule.daddr({*publication.host_ip});
    } else {
      rule.daddr_is_local();
    }
    rule.dnat(claims.address(), publication.port);
  }
  const auto range = claims.range();
  if (const auto forwarded = range ? forwarded_part(*range) : std::nullopt) {
    for (const Protocol protocol : {Protocol::tcp, Protocol::udp}) {
      rules.push_back(
          Rule().dport(protocol, *forwarded).daddr_is_local().dnat(claims.address(), std::nullopt));
    }
  }
  return rules;
}

std::vector<Rule> source_translation(Address tenant, const NetworkSettings& settings) {
  const std::string link = link_name(tenant);
  // A neighbour sees the tenant's own address, since its replies come through the node anyway.
  std::vector<Rule> rules{Rule().saddr({tenant}).oifname_lacks_prefix(link_prefix).masquerade(),
                          Rule().saddr({tenant}).oifname(link).snat(gateway_address)};
  for (const Subnet subnet : settings.inner_subnets) {
    // Not to the node's address, which may lie in the same subnet.
    rules.push_back(Rule().oifname(link).saddr(subnet).snat(gateway_address));
  }
  return rules;
}

// What is left after these rules is the start of a connection from the tenant's own address.
std::vector<Rule> from_tenant(Address tenant) {
  return {Rule().saddr_is_not(tenant).drop(), Rule().established_or_related().accept(),
          // These would leave untranslated.
          Rule().invalid_or_untracked().drop(), Rule().jump(limit_chain)};
}

std::vector<Rule> tenant_to_node(Address tenant, const NetworkSettings& settings) {
  std::vector<Rule> rules = from_tenant(tenant);
  // kube-proxy turns route_localnet on for every link.
  rules.push_back(Rule().daddr(loopback).drop());
  for (const Port port : settings.allow_node_ports) {
    for (const Protocol protocol : {Protocol::tcp, Protocol::udp}) {
      rules.push_back(Rule().dport(protocol, {port, port}).accept());
    }
  }
  rules.push_back(Rule().drop());
  return rules;
}

std::vector<Rule> tenant_to_world(Address tenant, const NetworkSettings& settings) {
  std::vector<Rule> rules = from_tenant(tenant);
  for (const Subnet subnet : settings.deny) {
    // A service address and what stands behind it are both destinations.
    rules.push_back(Rule().daddr(subnet).drop());
    rules.push_back(Rule().original_daddr(subnet).drop());
  }
  return rules;
}

}  // namespace

// Every tenant's filter chains see every packet on the node. With these two hooks a packet meets one chain
// for each tenant; the node's own way into the tenant is closed in a nat chain, which costs far less.
std::vector<Chain> firewall_chains(const Claims& claims, const NetworkSettings& settings) {
  using Type = Hook::Type;
  using Point = Hook::Point;
  const Address tenant = claims.address();
  const std::string link = link_name(tenant);
  return {
      {"prerouting", Hook{Type::nat, Point::prerouting, dnat_priority}, {Rule().jump("published")}},
      {"output",
       Hook{Type::nat, Point::output, dnat_priority},
       {Rule().daddr({tenant}).drop(), Rule().jump("published")}},
      {"postrouting", Hook{Type::nat, Point::postrouting, snat_priority},
       source_translation(tenant, settings)},
      {"input", Hook{Type::filter, Point::input}, {Rule().iifname(link).jump("to_node")}},
      {"forward",
       Hook{Type::filter, Point::forward},
       {Rule().iifname(link).jump("to_world"), Rule().oifname(link).jump("to_tenant")}},
      {"published", std::nullopt, published_ports(claims)},
      connection_limit_chain(settings.max_connections),
      {"to_node", std::nullopt, tenant_to_node(tenant, settings)},
      {"to_world", std::nullopt, tenant_to_world(tenant, settings)},
      {"to_tenant",
       std::nullopt,
       {Rule().established_or_related().accept(), Rule().was_dnated().accept(), Rule().drop()}},
  };
}

// A packet that is dropped here never gets its entry in the node's conntrack table.
Chain connection_limit_chain(std::optional<std::uint32_t> most) {
  return {limit_chain, std::nullopt,
          most ? std::vector{Rule().is_unconfirmed().connections_over(*most).counter().drop()}
               : std::vector<Rule>{}};
}

bool misses_tenant(const TrackedFlow& flow, const Claims& claims) {
  // A TCP connection that works is someone else's. One that is dead gets a reset, and its client starts anew.
  if ((flow.protocol == Protocol::tcp && flow.answered) || flow.destination.is_loopback()) {
    return false;
  }
  return std::any_of(claims.ports().begin(), claims.ports().end(), [&](const HeldPort& port) {
    const PortMapping& mapping = port.mapping();
    return mapping.host_port == flow.destination_port && mapping.protocol == flow.protocol &&
           mapping.host_ip.value_or(flow.destination) == flow.destination && mapping.tenant_port &&
           (flow.server != claims.address() || flow.server_port != mapping.tenant_port);
  });
}

}  // namespace ranchshim::netns
