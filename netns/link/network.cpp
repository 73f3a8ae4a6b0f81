#include "netns/link/network.h"

#include "netns/kernel/conntrack_worker.h"
#include "netns/link/drift_watch.h"
#include "netns/link/firewall.h"
#include "netns/link/link_guard.h"
#include "netns/link/veth.h"
#include "netns/names.h"
#include "netns/relay/relays.h"

namespace ranchshim::netns {
namespace {

// Its place among the members has the cleanup start once the link and the rules are gone.
class FlowCleanupStarter {
 public:
  explicit FlowCleanupStarter(const Claims& claims) : claims_(claims) {}
  FlowCleanupStarter(const FlowCleanupStarter&) = delete;
  FlowCleanupStarter& operator=(const FlowCleanupStarter&) = delete;
  ~FlowCleanupStarter() { claims_.flow_cleanup().start(claims_.address()); }

 private:
  const Claims& claims_;
};

}  // namespace

// The order matters: the link carries packets only while the rules that confine it exist.
class Network::Parts {
 public:
  Parts(sys::Loop& events, const Claims& held, NetworkSettings given, sys::Fd tenant_namespace)
      : loop(events),
        claims(held),
        settings(std::move(given)),
        tenant(std::in_place, std::move(tenant_namespace)),
        flow_cleanup_starter(claims),
        table(std::in_place, netfilter, table_name(claims.address()), firewall_chains(claims, settings)),
        veth(routing, *tenant, claims, settings.mtu),
        relays(std::in_place, loop, *tenant, claims, settings),
        drift(std::in_place, loop, routing, *tenant, veth, settings, [this](const sys::Error& error) {
          cut_off(fmt::format("cannot repair the tenant's network: {}", error.what()));
        }) {
    if (const auto alarm = table->alarm()) {
      table_watch.emplace(loop, *alarm, [this] { restore_table(); });
    } else if (settings.guards_link) {
      guard.emplace(netfilter, link_name(claims.address()));
    }
  }
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  // The kernel needs RCU grace periods for the namespace and for the table. This way they pass together.
  ~Parts() {
    table_watch.reset();
    drift.reset();
    relays.reset();
    veth.cut();
    guard.reset();
    tenant.reset();
    table.reset();
  }

  void restore_table() {
    try {
      if (table->restore(firewall_chains(claims, settings))) {
        warn(sys::Error("another program removed the tenant's nftables rules; they are back",
                        "before Linux 5.12, `nft flush ruleset` leaves tenants unfiltered for a "
                        "moment: flush your own tables by name"));
      }
    } catch (const sys::Error& error) {
      cut_off(fmt::format("another program removed the tenant's nftables rules: {}", error.what()));
    }
  }

  // A link in an unknown state may be unfiltered.
  void cut_off(const std::string& cause) {
    table_watch.reset();
    drift.reset();
    veth.cut();
    if (settings.on_damage) {
      settings.on_damage(sys::Error(
          cause, "the tenant's link is down until it restarts; find the program that changes the network"));
    }
  }

  void forget_stale_flows(const sys::Callback& on_done) {
    // The workload has waited for it.
    claims.flow_cleanup().reap();
    try {
      if (has_tracked_flows()) {
        stale_flows.emplace([this](const NetfilterSocket& socket) {
          const Routing node;
          forget_flows(socket, [&](const TrackedFlow& flow) {
            return misses_tenant(flow, claims) && node.is_local(flow.destination);
          });
        });
        stale_flows_watch.emplace(loop, stale_flows->fd());
        stale_flows_watch->when_readable(
            [this, on_done] { finish_with_stale_flows(stale_flows->result(), on_done); });
        return;
      }
    } catch (const sys::Error& error) {
      finish_with_stale_flows(error, on_done);
      return;
    }
    on_done();
  }

  void finish_with_stale_flows(const std::optional<sys::Error>& failure, const sys::Callback& on_done) {
    stale_flows_watch.reset();
    stale_flows.reset();
    if (failure) {
      warn(*failure);
    }
    on_done();
  }

  void warn(const sys::Error& error) const {
    if (settings.warn) {
      settings.warn(error);
    }
  }

  sys::Loop& loop;
  const Claims& claims;
  NetworkSettings settings;
  std::optional<Namespace> tenant;
  Routing routing;
  NetfilterSocket netfilter;
  FlowCleanupStarter flow_cleanup_starter;
  std::optional<Table> table;
  Veth veth;
  std::optional<Relays> relays;
  std::optional<DriftWatch> drift;
  std::optional<sys::Watch> table_watch;
  std::optional<LinkGuard> guard;
  std::optional<ConntrackWorker> stale_flows;
  std::optional<sys::Watch> stale_flows_watch;
  std::uint64_t dropped_under_earlier_limits = 0;
};

Network::Network(sys::Loop& loop, const Claims& claims, const NetworkSettings& settings,
                 sys::Fd tenant_namespace)
    : parts_(std::make_unique<Parts>(loop, claims, settings, std::move(tenant_namespace))) {}

Network::~Network() = default;

void Network::forget_stale_flows(const sys::Callback& on_done) const {
  parts_->forget_stale_flows(on_done);
}

void Network::set_resolvers(const std::vector<IpAddress>& resolvers) const {
  parts_->relays->set_resolvers(resolvers);
}

void Network::set_max_connections(std::optional<std::uint32_t> most) const {
  if (most != parts_->settings.max_connections) {
    const std::uint64_t dropped = traffic().over_connection_limit;
    parts_->table->replace(connection_limit_chain(most));
    parts_->settings.max_connections = most;
    parts_->dropped_under_earlier_limits = dropped;
  }
}

sys::Fd Network::open_socket(int domain, int type) const {
  return parts_->tenant->open_socket(domain, type);
}

Traffic Network::traffic() const {
  const Traffic link = parts_->veth.traffic();
  const Traffic relayed = parts_->relays->traffic();
  const std::uint64_t dropped =
      parts_->settings.max_connections ? parts_->table->counted_packets(connection_limit_chain({}).name) : 0;
  return {link.bytes_in + relayed.bytes_in, link.bytes_out + relayed.bytes_out,
          parts_->dropped_under_earlier_limits + dropped};
}

}  // namespace ranchshim::netns
