#include "netns/network.h"

#include "netns/firewall.h"
#include "netns/names.h"
#include "netns/relay/relays.h"
#include "netns/veth.h"

namespace ranchshim::netns {
namespace {

// Once the link and the rules are gone, a flow that lived on would be sent to an address that nobody has.
class FlowJanitor {
 public:
  FlowJanitor(const NetfilterSocket& netfilter, Address address) : netfilter_(netfilter), address_(address) {}
  FlowJanitor(const FlowJanitor&) = delete;
  FlowJanitor& operator=(const FlowJanitor&) = delete;
  ~FlowJanitor() {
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

// The order matters: the link exists only while the rules that confine it do.
class Network::Parts {
 public:
  Parts(boost::asio::io_context& io, const Claims& claims, const Settings& settings, sys::Fd tenant_namespace)
      : tenant(std::move(tenant_namespace)),
        janitor(netfilter, claims.address()),
        table(netfilter, table_name(claims.address()), firewall_chains(claims, settings)),
        veth(routing, tenant, claims, settings.mtu),
        relays(io, tenant, claims, settings) {
    // Too slow for the launch path, and no workload listens yet.
    relays.defer([this, &claims] {
      forget_flows(netfilter, [&](const TrackedFlow& flow) {
        return misses_tenant(flow, claims) && routing.is_local(flow.destination);
      });
    });
    if (const auto alarm = table.alarm()) {
      relays.watch(*alarm, [this, &claims, settings] {
        if (table.restore(firewall_chains(claims, settings)) && settings.warn) {
          settings.warn(sys::Error("another program removed the tenant's nftables rules; they are back",
                                   "before Linux 5.12, `nft flush ruleset` leaves tenants unfiltered for a "
                                   "moment: flush your own tables by name"));
        }
      });
    }
  }

  Namespace tenant;
  Routing routing;
  NetfilterSocket netfilter;
  FlowJanitor janitor;
  Table table;
  Veth veth;
  Relays relays;
};

Network::Network(boost::asio::io_context& io, const Claims& claims, const Settings& settings,
                 sys::Fd tenant_namespace)
    : parts_(std::make_unique<Parts>(io, claims, settings, std::move(tenant_namespace))) {}

Network::~Network() = default;

sys::Fd Network::open_socket(int domain, int type) const {
  return parts_->tenant.open_socket(domain, type);
}

Traffic Network::traffic() const {
  const Link link = parts_->veth.node_end().value_or(Link{});
  const Traffic relayed = parts_->relays.traffic();
  return {link.bytes_sent + relayed.bytes_in, link.bytes_received + relayed.bytes_out};
}

}  // namespace ranchshim::netns
