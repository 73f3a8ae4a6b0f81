#include "netns/kernel/routing.h"

#include <netlink/msg.h>
#include <netlink/netlink.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>
#include <netlink/route/link/veth.h>
#include <netlink/route/neighbour.h>
#include <netlink/route/route.h>

// In this order the two agree on who defines what.
#include <net/if.h>

#include <linux/if.h>

#include "sys/error.h"

namespace ranchshim::netns {
namespace {

template <typename Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

template <typename Object>
Owned<Object> with_deleter(Object* object, void (*release)(Object*)) {
  if (object == nullptr) {
    throw sys::Error::system(ENOMEM, "exchange a routing message with the kernel");
  }
  return {object, release};
}

// libnl has error numbers of its own.
void check(int result, const std::string& action, std::string hint = {}) {
  if (result >= 0) {
    return;
  }
  if (result == -NLE_PERM) {
    throw sys::Error::system(EPERM, action, "run ranchshim as root, in a container that is privileged");
  }
  throw sys::Error(fmt::format("cannot {}: {}", action, nl_geterror(result)), std::move(hint),
                   result == -NLE_NOMEM ? ENOMEM : 0);
}

bool means_no_link(int result) {
  return result == -NLE_NODEV || result == -NLE_OBJ_NOTFOUND;
}

int change_link(nl_sock* socket, int index, rtnl_link* changes) {
  const auto target = with_deleter(rtnl_link_alloc(), rtnl_link_put);
  rtnl_link_set_ifindex(target.get(), index);
  return rtnl_link_change(socket, target.get(), changes, 0);
}

Owned<nl_addr> to_libnl(Subnet subnet) {
  const std::uint32_t raw = htonl(subnet.base.bits);
  auto result = with_deleter(nl_addr_build(AF_INET, &raw, sizeof raw), nl_addr_put);
  nl_addr_set_prefixlen(result.get(), static_cast<int>(subnet.prefix));
  return result;
}

Owned<nl_addr> to_libnl(const MacAddress& mac) {
  return with_deleter(nl_addr_build(AF_LLC, mac.data(), mac.size()), nl_addr_put);
}

Subnet destination_of(rtnl_route* route) {
  const nl_addr* const destination = rtnl_route_get_dst(route);
  std::uint32_t raw = 0;
  if (destination == nullptr || nl_addr_get_len(destination) != sizeof raw) {
    return {Address{}, 0};
  }
  std::memcpy(&raw, nl_addr_get_binary_addr(destination), sizeof raw);
  return {Address{ntohl(raw)}, nl_addr_get_prefixlen(destination)};
}

MacAddress to_mac(const nl_addr* address) {
  MacAddress mac{};
  if (address != nullptr && nl_addr_get_len(address) == mac.size()) {
    std::memcpy(mac.data(), nl_addr_get_binary_addr(address), mac.size());
  }
  return mac;
}

std::optional<Link> get_link(nl_sock* socket, int index, const std::string& name) {
  rtnl_link* raw = nullptr;
  const int result = rtnl_link_get_kernel(socket, index, name.empty() ? nullptr : name.c_str(), &raw);
  if (means_no_link(result)) {
    return std::nullopt;
  }
  check(result, fmt::format("look up the link {}", name.empty() ? std::to_string(index) : name));
  const auto link = with_deleter(raw, rtnl_link_put);
  return Link{.index = rtnl_link_get_ifindex(raw),
              .name = rtnl_link_get_name(raw),
              .mac = to_mac(rtnl_link_get_addr(raw)),
              .mtu = rtnl_link_get_mtu(raw),
              .has_master = rtnl_link_get_master(raw) != 0,
              .is_up = (rtnl_link_get_flags(raw) & IFF_UP) != 0,
              .running = rtnl_link_get_operstate(raw) == IF_OPER_UP,
              .bytes_received = rtnl_link_get_stat(raw, RTNL_LINK_RX_BYTES),
              .bytes_sent = rtnl_link_get_stat(raw, RTNL_LINK_TX_BYTES)};
}

Owned<rtnl_route> make_route(int link, Subnet destination, std::optional<Address> gateway) {
  auto route = with_deleter(rtnl_route_alloc(), rtnl_route_put);
  auto hop = with_deleter(rtnl_route_nh_alloc(), rtnl_route_nh_free);
  rtnl_route_nh_set_ifindex(hop.get(), link);
  if (gateway) {
    rtnl_route_nh_set_gateway(hop.get(), to_libnl(Subnet{*gateway}).get());
    rtnl_route_nh_set_flags(hop.get(), RTNH_F_ONLINK);
    rtnl_route_set_flags(route.get(), RTNH_F_ONLINK);
  }
  rtnl_route_add_nexthop(route.get(), hop.release());
  check(rtnl_route_set_dst(route.get(), to_libnl(destination).get()), "describe a route");
  return route;
}

// The route that the kernel would take, or null. libnl 3.7 can only list whole tables.
Owned<rtnl_route> look_up_route(nl_sock* socket, Address address) {
  const std::string action = fmt::format("look up the route to {}", to_string(address));
  const auto request = with_deleter(nlmsg_alloc_simple(RTM_GETROUTE, 0), nlmsg_free);
  rtmsg header{};
  header.rtm_family = AF_INET;
  header.rtm_dst_len = 32;
  check(nlmsg_append(request.get(), &header, sizeof header, NLMSG_ALIGNTO), action);
  check(nla_put_u32(request.get(), RTA_DST, htonl(address.bits)), action);
  check(nl_send_auto(socket, request.get()), action);

  rtnl_route* route = nullptr;
  const auto parse = [](nl_msg* answer, void* parsed) {
    return rtnl_route_parse(nlmsg_hdr(answer), static_cast<rtnl_route**>(parsed));
  };
  const auto callbacks = with_deleter(nl_cb_alloc(NL_CB_DEFAULT), nl_cb_put);
  check(nl_cb_set(callbacks.get(), NL_CB_VALID, NL_CB_CUSTOM, parse, &route), action);
  // Each kind of unreachable route answers with an error of its own.
  if (nl_recvmsgs(socket, callbacks.get()) < 0) {
    return {nullptr, rtnl_route_put};
  }
  auto result = with_deleter(route, rtnl_route_put);
  check(nl_wait_for_ack(socket), action);
  return result;
}

}  // namespace

Routing::Routing() : socket_(with_deleter(nl_socket_alloc(), nl_socket_free)) {
  check(nl_connect(socket_.get(), NETLINK_ROUTE), "open a routing socket");
}

std::optional<Link> Routing::find_link(const std::string& name) const {
  return get_link(socket_.get(), 0, name);
}

std::optional<Link> Routing::find_link(int index) const {
  return get_link(socket_.get(), index, {});
}

Link Routing::link(const std::string& name) const {
  const auto found = find_link(name);
  if (!found) {
    throw sys::Error::system(ENODEV, fmt::format("find the link {}", name));
  }
  return *found;
}

void Routing::add_veth(const VethEnd& near, const VethEnd& far, int far_namespace, std::uint32_t mtu) const {
  const auto describe = [mtu](rtnl_link* link, const VethEnd& end) {
    rtnl_link_set_name(link, end.name.c_str());
    rtnl_link_set_addr(link, to_libnl(end.mac).get());
    rtnl_link_set_mtu(link, mtu);
    // The default is a queue for each CPU, which a veth has no use for.
    rtnl_link_set_num_tx_queues(link, 1);
    rtnl_link_set_num_rx_queues(link, 1);
  };
  const auto link = with_deleter(rtnl_link_veth_alloc(), rtnl_link_put);
  const auto peer = with_deleter(rtnl_link_veth_get_peer(link.get()), rtnl_link_put);
  describe(link.get(), near);
  describe(peer.get(), far);
  rtnl_link_set_ns_fd(peer.get(), far_namespace);
  const int result = rtnl_link_add(socket_.get(), link.get(), NLM_F_CREATE | NLM_F_EXCL);
  check(result, fmt::format("create the link {} with an MTU of {}", near.name, mtu),
        result == -NLE_OPNOTSUPP ? "load the kernel module veth on the node" : "");
}

void Routing::bring_up(int link, const std::string& alias) const {
  const auto changes = with_deleter(rtnl_link_alloc(), rtnl_link_put);
  rtnl_link_set_flags(changes.get(), IFF_UP);
  if (!alias.empty()) {
    rtnl_link_set_ifalias(changes.get(), alias.c_str());
  }
  check(change_link(socket_.get(), link, changes.get()), fmt::format("bring link {} up", link));
}

void Routing::bring_down(const std::string& name) const {
  const auto changes = with_deleter(rtnl_link_alloc(), rtnl_link_put);
  rtnl_link_unset_flags(changes.get(), IFF_UP);
  check(change_link(socket_.get(), link(name).index, changes.get()), fmt::format("bring link {} down", name));
}

void Routing::rename_link(int link, const std::string& name) const {
  const auto changes = with_deleter(rtnl_link_alloc(), rtnl_link_put);
  rtnl_link_set_name(changes.get(), name.c_str());
  check(change_link(socket_.get(), link, changes.get()), fmt::format("rename link {} to {}", link, name));
}

void Routing::remove_link(const std::string& name) const {
  const auto link = with_deleter(rtnl_link_alloc(), rtnl_link_put);
  rtnl_link_set_name(link.get(), name.c_str());
  if (const int result = rtnl_link_delete(socket_.get(), link.get()); !means_no_link(result)) {
    check(result, fmt::format("remove the link {}", name));
  }
}

void Routing::add_address(int link, Address address, Scope scope) const {
  const std::string action = fmt::format("add the address {}", to_string(address));
  const auto entry = with_deleter(rtnl_addr_alloc(), rtnl_addr_put);
  rtnl_addr_set_ifindex(entry.get(), link);
  rtnl_addr_set_scope(entry.get(), scope == Scope::host ? RT_SCOPE_HOST : RT_SCOPE_UNIVERSE);
  check(rtnl_addr_set_local(entry.get(), to_libnl(Subnet{address}).get()), action);
  check(rtnl_addr_add(socket_.get(), entry.get(), NLM_F_EXCL), action);
}

void Routing::add_neighbour(int link, Address address, const MacAddress& mac) const {
  const std::string action = fmt::format("add the neighbour {}", to_string(address));
  const auto entry = with_deleter(rtnl_neigh_alloc(), rtnl_neigh_put);
  rtnl_neigh_set_ifindex(entry.get(), link);
  rtnl_neigh_set_lladdr(entry.get(), to_libnl(mac).get());
  rtnl_neigh_set_state(entry.get(), NUD_PERMANENT);
  check(rtnl_neigh_set_dst(entry.get(), to_libnl(Subnet{address}).get()), action);
  check(rtnl_neigh_add(socket_.get(), entry.get(), NLM_F_CREATE | NLM_F_REPLACE), action);
}

void Routing::add_route(int link, Subnet destination, std::optional<Address> gateway) const {
  const int result = rtnl_route_add(socket_.get(), make_route(link, destination, gateway).get(), NLM_F_EXCL);
  check(result, fmt::format("add a route to {}", to_string(destination)),
        result == -NLE_EXIST ? "remove the node's route, or choose another network.address" : "");
}

bool Routing::restore_route(int link, Subnet destination, std::optional<Address> gateway) const {
  const int result = rtnl_route_add(socket_.get(), make_route(link, destination, gateway).get(), 0);
  if (result == -NLE_EXIST) {
    return false;
  }
  check(result, fmt::format("add a route to {}", to_string(destination)));
  return true;
}

// A single entry can be asked for only from Linux 5.0, so this lists those of the one link.
bool Routing::has_neighbour(int link, Address address, const MacAddress& mac) const {
  const std::string action = fmt::format("look up the neighbour {}", to_string(address));
  const auto request = with_deleter(nlmsg_alloc_simple(RTM_GETNEIGH, NLM_F_DUMP), nlmsg_free);
  ndmsg header{};
  header.ndm_family = AF_INET;
  check(nlmsg_append(request.get(), &header, sizeof header, NLMSG_ALIGNTO), action);
  check(nla_put_u32(request.get(), NDA_IFINDEX, static_cast<std::uint32_t>(link)), action);

  struct Search {
    Owned<nl_addr> address;
    MacAddress mac;
    bool is_found = false;
  } search{to_libnl(Subnet{address}), mac};
  const auto compare = [](nl_msg* answer, void* argument) {
    Search& wanted = *static_cast<Search*>(argument);
    rtnl_neigh* entry = nullptr;
    if (rtnl_neigh_parse(nlmsg_hdr(answer), &entry) == 0) {
      wanted.is_found |= rtnl_neigh_get_state(entry) == NUD_PERMANENT &&
                         nl_addr_cmp(rtnl_neigh_get_dst(entry), wanted.address.get()) == 0 &&
                         to_mac(rtnl_neigh_get_lladdr(entry)) == wanted.mac;
      rtnl_neigh_put(entry);
    }
    return int{NL_OK};
  };
  const auto callbacks = with_deleter(nl_cb_alloc(NL_CB_DEFAULT), nl_cb_put);
  check(nl_cb_set(callbacks.get(), NL_CB_VALID, NL_CB_CUSTOM, compare, &search), action);
  check(nl_send_auto(socket_.get(), request.get()), action);
  check(nl_recvmsgs(socket_.get(), callbacks.get()), action);
  return search.is_found;
}

std::optional<Link> Routing::link_towards(Address address) const {
  const auto route = look_up_route(socket_.get(), address);
  if (!route || rtnl_route_get_nnexthops(route.get()) == 0) {
    return std::nullopt;
  }
  return find_link(rtnl_route_nh_get_ifindex(rtnl_route_nexthop_n(route.get(), 0)));
}

bool Routing::is_local(Address address) const {
  const auto route = look_up_route(socket_.get(), address);
  return route && rtnl_route_get_type(route.get()) == RTN_LOCAL;
}

std::optional<std::uint32_t> Routing::mtu_towards(Address address) const {
  const auto route = look_up_route(socket_.get(), address);
  if (!route || rtnl_route_get_nnexthops(route.get()) == 0) {
    return std::nullopt;
  }
  if (std::uint32_t mtu = 0; rtnl_route_get_metric(route.get(), RTAX_MTU, &mtu) == 0) {
    return mtu;
  }
  const auto link =
      get_link(socket_.get(), rtnl_route_nh_get_ifindex(rtnl_route_nexthop_n(route.get(), 0)), {});
  return link ? std::optional(link->mtu) : std::nullopt;
}

std::vector<Subnet> Routing::routed_subnets() const {
  nl_cache* raw = nullptr;
  check(rtnl_route_alloc_cache(socket_.get(), AF_INET, 0, &raw), "list the routes");
  const auto routes = with_deleter(raw, nl_cache_free);
  std::vector<Subnet> subnets;
  for (nl_object* object = nl_cache_get_first(raw); object != nullptr; object = nl_cache_get_next(object)) {
    auto* const route = reinterpret_cast<rtnl_route*>(object);
    const int type = rtnl_route_get_type(route);
    if (rtnl_route_get_family(route) == AF_INET && (type == RTN_UNICAST || type == RTN_LOCAL)) {
      subnets.push_back(destination_of(route));
    }
  }
  return subnets;
}

}  // namespace ranchshim::netns
