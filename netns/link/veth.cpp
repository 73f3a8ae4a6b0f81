#include "netns/link/veth.h"

#include <algorithm>
#include <chrono>

#include "netns/kernel/host.h"
#include "netns/names.h"
#include "sys/files.h"
#include "sys/retry.h"

namespace ranchshim::netns {
namespace {

constexpr int loopback_link = 1;
constexpr const char* tenant_link = "eth0";
constexpr Subnet everywhere{Address{}, 0};
constexpr std::uint32_t ethernet_mtu = 1500;

enum class End : std::uint8_t { node, tenant };

// Locally administered. udev replaces an address that the kernel chose, but leaves one that was set.
MacAddress mac_of(Address address, End end) {
  const auto byte = [&](unsigned shift) { return static_cast<std::uint8_t>(address.bits >> shift); };
  return {0x72, static_cast<std::uint8_t>(end), byte(24), byte(16), byte(8), byte(0)};
}

std::uint32_t uplink_mtu(const Routing& node) {
  // Nothing outside a tenant has the gateway's address, so it stands for any faraway place.
  return std::clamp(node.mtu_towards(gateway_address).value_or(ethernet_mtu), min_mtu, max_mtu);
}

// The filter is for IPv4, so IPv6 would be a way around it. True where it was on.
bool disable_ipv6(const std::string& link) {
  const sys::Path setting = fmt::format("/proc/sys/net/ipv6/conf/{}/disable_ipv6", link);
  if (sys::read_file_if_exists(setting) != "0\n") {
    return false;
  }
  sys::write_file(setting, "1");
  return true;
}

}  // namespace

Veth::Veth(const Routing& node, const Namespace& tenant, const Claims& claims,
           std::optional<std::uint32_t> mtu)
    : node_(node),
      tenant_(tenant),
      claims_(claims),
      name_(link_name(claims.address())),
      mtu_(mtu ? *mtu : uplink_mtu(node)) {
  tenant_.visit([&] { inside_.emplace(); });
  inside_->bring_up(loopback_link);
  inside_->add_address(loopback_link, resolver_address, Scope::host);
  add_pair();
  try {
    configure();
    // The end that came up first drops what it is given until a kernel worker has noticed its carrier.
    sys::Retry retry(std::chrono::seconds(2));
    while (!node_.link(name_).running && retry.wait()) {
    }
  } catch (...) {
    remove();
    throw;
  }
}

void Veth::add_pair() {
  node_.add_veth({name_, mac_of(claims_.address(), End::node)},
                 {tenant_link, mac_of(claims_.address(), End::tenant)}, tenant_.fd(), mtu_);
}

// The node's end gets no address, so that nothing on the node takes it for one of the node's own.
void Veth::configure() {
  const Address address = claims_.address();
  outer_ = node_.link(name_).index;
  inner_ = inside_->link(tenant_link).index;
  // These two settings are the link's own, and end with it.
  turn_forwarding_on(name_);
  disable_ipv6(name_);
  node_.bring_up(outer_, claims_.tenant());

  inside_->bring_up(inner_);
  inside_->add_address(inner_, address, Scope::global);
  inside_->add_neighbour(inner_, gateway_address, mac_of(address, End::node));
  inside_->add_route(inner_, everywhere, gateway_address);

  node_.add_neighbour(outer_, address, mac_of(address, End::tenant));
  node_.add_route(outer_, {address});
}

void Veth::repair(Findings& found) {
  repair_loopback(found);
  const std::optional<Link> outer = node_end();
  const std::optional<Link> inner = inner_ != 0 ? inside_->find_link(inner_) : std::nullopt;
  if (!outer || !inner) {
    replace_pair(outer, inner);
    found.push_back(fmt::format("the link {} was gone", name_));
    return;
  }
  repair_node_end(*outer, *inner, found);
  // A workload that has put eth0 in a bridge has taken charge of it.
  if (!inner->has_master) {
    repair_tenant_end(*outer, *inner, found);
  }
}

// One end remains where the other was moved to another namespace.
void Veth::replace_pair(const std::optional<Link>& outer, const std::optional<Link>& inner) {
  of_earlier_links_ = traffic();
  if (outer) {
    node_.remove_link(outer->name);
  } else if (inner) {
    inside_->remove_link(inner->name);
  }
  outer_ = 0;
  inner_ = 0;
  add_pair();
  configure();
}

void Veth::repair_node_end(const Link& outer, const Link& inner, Findings& found) const {
  const Address address = claims_.address();
  if (outer.has_master) {
    throw sys::Error(
        fmt::format("another program has made the link {} part of a bridge, bond or VRF", outer.name));
  }
  const bool was_renamed = outer.name != name_;
  if (was_renamed) {
    // The rules know the link by its name. Before Linux 6.2 only one that is down can be renamed.
    node_.bring_down(outer.name);
    node_.rename_link(outer_, name_);
    found.push_back(fmt::format("the link {} was renamed to {}", name_, outer.name));
  }
  if (disable_ipv6(name_)) {
    found.push_back(fmt::format("IPv6 was on for {}", name_));
  }
  if (was_renamed || !outer.is_up) {
    node_.bring_up(outer_, claims_.tenant());
    if (!was_renamed) {
      found.push_back(fmt::format("the link {} was down", name_));
    }
  }
  if (!node_.has_neighbour(outer_, address, inner.mac)) {
    node_.add_neighbour(outer_, address, inner.mac);
    found.push_back(fmt::format("the node's neighbour entry for {} was missing", to_string(address)));
  }
  if (node_.restore_route(outer_, {address})) {
    found.push_back(fmt::format("the node's route to {} was missing", to_string(address)));
  }
}

// The workload may add to this, and may move the address or the default route to a link of its own.
void Veth::repair_tenant_end(const Link& outer, const Link& inner, Findings& found) const {
  if (!inner.is_up) {
    inside_->bring_up(inner_);
    found.push_back(fmt::format("the tenant's {} was down", tenant_link));
  }
  if (!inside_->is_local(claims_.address())) {
    inside_->add_address(inner_, claims_.address(), Scope::global);
    found.emplace_back("the tenant's address was missing");
  }
  if (!inside_->has_neighbour(inner_, gateway_address, outer.mac)) {
    inside_->add_neighbour(inner_, gateway_address, outer.mac);
    found.emplace_back("the tenant's neighbour entry for its gateway was missing");
  }
  if (!inside_->link_towards(gateway_address) &&
      inside_->restore_route(inner_, everywhere, gateway_address)) {
    found.emplace_back("the tenant's default route was missing");
  }
}

// The relays reach the tenant this way.
void Veth::repair_loopback(Findings& found) const {
  if (const auto loopback = inside_->find_link(loopback_link); loopback && !loopback->is_up) {
    inside_->bring_up(loopback_link);
    found.emplace_back("the tenant's loopback was down");
  }
  if (!inside_->is_local(resolver_address)) {
    inside_->add_address(loopback_link, resolver_address, Scope::host);
    found.emplace_back("the address of the tenant's resolver was missing");
  }
}

void Veth::restore_forwarding(Findings& found) const {
  if (!is_forwarding(name_)) {
    turn_forwarding_on(name_);
    found.push_back(fmt::format("IPv4 forwarding was off on {}", name_));
  }
}

RoutingInterest Veth::interest_on_node() const {
  return {{outer_}, claims_.address()};
}

RoutingInterest Veth::interest_in_tenant() const {
  return {{loopback_link, inner_}, gateway_address};
}

std::optional<Link> Veth::node_end() const {
  auto link = outer_ != 0 ? node_.find_link(outer_) : node_.find_link(name_);
  // A link that is moved to the node brings its index along, which may be that of our deleted one.
  if (link && link->name != name_ && link->mac != mac_of(claims_.address(), End::node)) {
    return std::nullopt;
  }
  return link;
}

Traffic Veth::traffic() {
  if (const auto link = node_end()) {
    last_traffic_ = {of_earlier_links_.bytes_in + link->bytes_sent,
                     of_earlier_links_.bytes_out + link->bytes_received};
  }
  return last_traffic_;
}

void Veth::cut() noexcept {
  inside_.reset();
  try {
    if (const auto link = node_end()) {
      node_.bring_down(link->name);
    }
    is_cut_ = true;
  } catch (const std::exception&) {
    remove();
  }
}

void Veth::remove() const noexcept {
  try {
    // A namespace that ends takes its links with it, and a kernel worker does the waiting. One that a
    // closing connection keeps alive does not.
    sys::Retry retry(std::chrono::milliseconds(is_cut_ ? 50 : 0));
    std::optional<Link> link = node_end();
    while (link && retry.wait()) {
      link = node_end();
    }
    if (link) {
      node_.remove_link(link->name);
    }
  } catch (const std::exception&) {
    // It ends with the tenant's namespace.
  }
}

}  // namespace ranchshim::netns
