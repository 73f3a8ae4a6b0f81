#include "netns/link/network.h"

#include "netns/link/firewall.h"
#include "netns/link/link_guard.h"
#include "netns/link/veth.h"
#include "netns/names.h"
#include "netns/relay/relays.h"

namespace ranchshim::netns {
namespace {

// Once the link and the rules are gone, a flow that lived on would be sent to an address that nobody has.
class ConntrackCleanup {
 public:
  ConntrackCleanup(const NetfilterSocket& netfilter, Address address)
      : netfilter_(netfilter), address_(address) {}
  ConntrackCleanup(const ConntrackCleanup&) = delete;
  ConntrackCleanup& operator=(const ConntrackCleanup&) = delete;
  ~ConntrackCleanup() {
    try {
      forget_flows_of(netfilter_, address_);
    } catch (const std::exception&) {
      // They time out, and the next holder of the ports removes those in its way.
    }
  }

 private:
  const NetfilterSocket& netfilter_;
  Address address_;
};

}  // namespace

// The order matters: the link carries packets only while the rules that confine it exist.
class Network::Parts {
 public:
  Parts(sys::Loop& loop, const Claims& held, const NetworkSettings& settings, sys::Fd tenant_namespace)
      : claims(held),
        tenant(std::in_place, std::move(tenant_namespace)),
        conntrack_cleanup(netfilter, claims.address()),
        table(std::in_place, netfilter, table_name(claims.address()), firewall_chains(claims, settings)),
        veth(routing, *tenant, claims, settings.mtu),
        relays(std::in_place, loop, *tenant, claims, settings) {
    if (const auto alarm = table->alarm()) {
      relays->watch(*alarm, [this, settings] { restore_table(settings); });
    } else if (settings.guards_link) {
      guard.emplace(netfilter, link_name(claims.address()));
    }
  }
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  // The kernel needs RCU grace periods for the namespace and for the table. This way they pass together.
  ~Parts() {
    relays.reset();
    veth.cut();
    guard.reset();
    tenant.reset();
    table.reset();
  }

  void restore_table(const NetworkSettings& settings) {
    try {
      if (table->restore(firewall_chains(claims, settings)) && settings.warn) {
        settings.warn(sys::Error("another program removed the tenant's nftables rules; they are back",
                                 "before Linux 5.12, `nft flush ruleset` leaves tenants unfiltered for a "
                                 "moment: flush your own tables by name"));
      }
    } catch (const sys::Error& error) {
      veth.cut();
      throw error.with_hint("the tenant's link is down, since it would be unfiltered: restart the tenant");
    }
  }

  const Claims& claims;
  std::optional<Namespace> tenant;
  Routing routing;
  NetfilterSocket netfilter;
  ConntrackCleanup conntrack_cleanup;
  std::optional<Table> table;
  Veth veth;
  std::optional<Relays> relays;
  std::optional<LinkGuard> guard;
};

Network::Network(sys::Loop& loop, const Claims& claims, const NetworkSettings& settings,
                 sys::Fd tenant_namespace)
    : parts_(std::make_unique<Parts>(loop, claims, settings, std::move(tenant_namespace))) {}

Network::~Network() = default;

void Network::forget_stale_flows() const {
  forget_flows(parts_->netfilter, [&](const TrackedFlow& flow) {
    return misses_tenant(flow, parts_->claims) && parts_->routing.is_local(flow.destination);
  });
}

sys::Fd Network::open_socket(int domain, int type) const {
  return parts_->tenant->open_socket(domain, type);
}

Traffic Network::traffic() const {
  const Link link = parts_->veth.node_end().value_or(Link{});
  const Traffic relayed = parts_->relays->traffic();
  return {link.bytes_sent + relayed.bytes_in, link.bytes_received + relayed.bytes_out};
}

}  // namespace ranchshim::netns
