#include "netns/link/veth.h"

#include <algorithm>
#include <chrono>

#include "netns/names.h"
#include "netns/settings.h"
#include "sys/files.h"
#include "sys/retry.h"

namespace ranchshim::netns {
namespace {

constexpr int loopback_link = 1;
constexpr const char* tenant_link = "eth0";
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

// These settings are the link's own, and end with it.
void set_link_sysctls(const std::string& link) {
  sys::write_file(fmt::format("/proc/sys/net/ipv4/conf/{}/forwarding", link), "1");
  // The filter is for IPv4, so IPv6 would be a way around it.
  if (const sys::Path ipv6 = fmt::format("/proc/sys/net/ipv6/conf/{}/disable_ipv6", link);
      sys::stat_path(ipv6)) {
    sys::write_file(ipv6, "1");
  }
}

}  // namespace

Veth::Veth(const Routing& node, const Namespace& tenant, const Claims& claims,
           std::optional<std::uint32_t> mtu)
    : node_(node), name_(link_name(claims.address())) {
  node_.add_veth({name_, mac_of(claims.address(), End::node)},
                 {tenant_link, mac_of(claims.address(), End::tenant)}, tenant.fd(),
                 mtu ? *mtu : uplink_mtu(node_));
  try {
    configure(tenant, claims);
  } catch (...) {
    remove();
    throw;
  }
}

// The node's end gets no address, so that nothing on the node takes it for one of the node's own.
void Veth::configure(const Namespace& tenant, const Claims& claims) const {
  const Address address = claims.address();
  const int outer = node_.link(name_).index;
  set_link_sysctls(name_);
  node_.bring_up(outer, claims.tenant());

  std::optional<Routing> inside;
  tenant.visit([&] { inside.emplace(); });
  const int inner = inside->link(tenant_link).index;
  inside->bring_up(loopback_link);
  inside->bring_up(inner);
  inside->add_address(loopback_link, resolver_address, Scope::host);
  inside->add_address(inner, address, Scope::global);
  inside->add_neighbour(inner, gateway_address, mac_of(address, End::node));
  inside->add_route(inner, {Address{}, 0}, gateway_address);

  node_.add_neighbour(outer, address, mac_of(address, End::tenant));
  node_.add_route(outer, {address});
  // The end that came up first drops what it is given until a kernel worker has noticed its carrier.
  sys::Retry retry(std::chrono::seconds(2));
  while (!node_.link(name_).running && retry.wait()) {
  }
}

void Veth::cut() noexcept {
  try {
    node_.bring_down(name_);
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
    while (node_.find_link(name_) && retry.wait()) {
    }
    node_.remove_link(name_);
  } catch (const std::exception&) {
    // It ends with the tenant's namespace.
  }
}

}  // namespace ranchshim::netns
