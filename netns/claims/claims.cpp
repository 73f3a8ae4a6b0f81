#include "netns/claims/claims.h"

#include <algorithm>
#include <random>

#include "netns/claims/labels.h"
#include "netns/kernel/conntrack.h"
#include "netns/kernel/routing.h"
#include "netns/kernel/table.h"
#include "netns/names.h"
#include "sys/error.h"
#include "sys/retry.h"

namespace ranchshim::netns {
namespace {

// How long a killed launcher may take to close its sockets, and its tenant's namespace to end.
constexpr std::chrono::seconds dying_time{2};
// Shorter prefixes are default routes, or the halves with which a VPN overrides one.
constexpr unsigned shortest_real_prefix = 8;

// The caller holds the address, so whatever is named after it is a dead launcher's. True if anything was.
bool remove_leftovers(const Routing& routing, const NetfilterSocket& netfilter, Address address) {
  const std::string link = link_name(address);
  const std::string table = table_name(address);
  if (!routing.find_link(link) && !has_table(netfilter, table)) {
    return false;
  }
  sys::Retry retry(dying_time);
  while (routing.find_link(link) && retry.wait()) {
  }
  // Connections that are still closing can keep a namespace, and so its link, for minutes.
  routing.remove_link(link);
  // A LinkGuard may own the table a moment longer.
  for (sys::Retry guard(dying_time); has_table(netfilter, table);) {
    try {
      remove_table(netfilter, table);
    } catch (const sys::Error& error) {
      if (error.code() != EPERM || !guard.wait()) {
        throw;
      }
    }
  }
  return true;
}

// Without conntrack's netlink module the entries just time out. A Network warns of that.
void try_to_forget_flows(const NetfilterSocket& netfilter, Address address) {
  try {
    forget_flows_of(netfilter, address);
  } catch (const sys::Error&) {
    return;
  }
}

std::vector<Subnet> addresses_in_use(const ClaimRequest& request, const Routing& routing) {
  std::vector<Subnet> subnets = routing.routed_subnets();
  std::erase_if(subnets, [&](Subnet subnet) {
    return subnet.prefix < shortest_real_prefix || !subnet.overlaps(request.pool);
  });
  for (const auto& neighbour : request.neighbours) {
    if (neighbour.address) {
      subnets.push_back({*neighbour.address});
    }
  }
  return subnets;
}

std::vector<PortRange> ports_in_use(const ClaimRequest& request) {
  std::vector<PortRange> ranges;
  for (const auto& neighbour : request.neighbours) {
    if (neighbour.range) {
      ranges.push_back(*neighbour.range);
    }
    for (const Port port : neighbour.ports) {
      ranges.push_back({port, port});
    }
  }
  for (const Publication& publication : request.publications) {
    if (publication.host_port) {
      ranges.push_back({*publication.host_port, *publication.host_port});
    }
  }
  return ranges;
}

PortMapping mapping_of(const Publication& publication) {
  return {publication.protocol, publication.host_port.value(), publication.host_ip, publication.port};
}

// Ascending, so that of two launchers racing for the same ports one gets them all.
std::vector<PortMapping> mappings_in(PortRange range, const std::vector<Publication>& publications) {
  const auto forwarded = forwarded_part(range);
  std::vector<PortMapping> mappings;
  for (std::size_t offset = 0; offset < range.size(); ++offset) {
    const auto port = static_cast<Port>(range.first + offset);
    for (const Protocol protocol : {Protocol::udp, Protocol::tcp}) {
      const std::size_t before = mappings.size();
      for (const Publication& publication : publications) {
        if (publication.host_port == port && publication.protocol == protocol) {
          mappings.push_back(mapping_of(publication));
        }
      }
      if (mappings.size() == before) {
        const bool is_forwarded = forwarded && forwarded->contains(port);
        mappings.push_back({protocol, port, std::nullopt, is_forwarded ? std::optional(port) : std::nullopt});
      }
    }
  }
  return mappings;
}

// Adds all to `held`, or none: then it returns the first that is taken.
std::optional<PortMapping> bind_all(const std::vector<PortMapping>& mappings, std::vector<HeldPort>& held) {
  std::vector<HeldPort> bound;
  for (const PortMapping& mapping : mappings) {
    auto port = HeldPort::try_bind(mapping);
    if (!port) {
      return mapping;
    }
    bound.push_back(std::move(*port));
  }
  std::move(bound.begin(), bound.end(), std::back_inserter(held));
  return std::nullopt;
}

}  // namespace

// Takes the claims one after the other.
class Claims::Taker {
 public:
  Taker(Claims& claims, const ClaimRequest& request)
      : claims_(claims), request_(request), labeller_(request.tenant) {}

  void take_address() {
    const Routing routing;
    if (request_.address) {
      insist_on_address(*request_.address, routing);
    } else if (!pick_address(request_.pool, addresses_in_use(request_, routing), std::random_device()(),
                             [this](Address address) { return try_address(address); })) {
      throw sys::Error(
          fmt::format("cannot pick an address from {}: other tenants and the node's routes take all "
                      "of it",
                      to_string(request_.pool)),
          "set network.pool to a range that this network does not use")
          .about("network.pool");
    }
    const NetfilterSocket netfilter;
    if (remove_leftovers(routing, netfilter, claims_.address_)) {
      try_to_forget_flows(netfilter, claims_.address_);
    }
  }

  void take_ports() {
    if (const auto range = request_.range) {
      adopt(range);
      claims_.labels_.push_back(labeller_.label(std::nullopt, *range));
      insist_on_ports(mappings_in(*range, claims_.publications_),
                      fmt::format("use the port range {}", to_string(*range)), "another network.port_range",
                      "network.port_range");
    } else if (!request_.auto_range) {
      adopt(std::nullopt);
    } else if (!pick_some_range()) {
      throw sys::Error(fmt::format("cannot pick a port range: {} has no free block of {} ports",
                                   to_string(auto_range_space), auto_range_size),
                       "set network.port_range, or remove tenants that are no longer needed")
          .about("network.port_range");
    }
    take_ports_outside_range();
  }

 private:
  // A holder with another name is alive. A namesake, or one whose labels are gone, may be our last run.
  bool may_be_dying(const std::optional<std::string>& holder) {
    return holder.value_or(request_.tenant) == request_.tenant && retry_.wait();
  }

  [[nodiscard]] std::string describe(const std::optional<std::string>& holder) const {
    return holder ? describe_tenant(*holder, request_.tenant) : "another program";
  }

  // Only a name that is not our own tells the operator what to stop.
  [[nodiscard]] std::string advice(const std::optional<std::string>& holder, std::string_view finder,
                                   std::string_view alternative) const {
    if (holder == request_.tenant) {
      return fmt::format(
          "stop the holder, which another container or launcher runs on this network (on the node, `{}` "
          "shows its "
          "process), or give this tenant {}",
          finder, alternative);
    }
    return fmt::format("stop the holder{}, or give {} {}",
                       holder ? "" : fmt::format(" (`{}` names it)", finder), request_.tenant, alternative);
  }

  bool try_address(Address address) {
    sys::Fd label = labeller_.label(address);
    auto claim = try_claim_address(address);
    if (claim) {
      claims_.address_ = address;
      claims_.address_claim_ = std::move(*claim);
      claims_.labels_.push_back(std::move(label));
    }
    return claim.has_value();
  }

  void insist_on_address(Address address, const Routing& routing) {
    const std::string action = fmt::format("cannot use the address {}", to_string(address));
    if (routing.is_local(address)) {
      throw sys::Error(action + ": it is one of the node's own", "choose another network.address")
          .about("network.address");
    }
    while (!try_address(address)) {
      if (const auto holder = labeller_.holder_of(address); !may_be_dying(holder)) {
        throw sys::Error(fmt::format("{}: {} holds it", action, describe(holder)),
                         advice(holder, fmt::format("ss -xap src @ranchshim/{}", to_string(address)),
                                "another network.address (etcd's membership is tied to the address)"),
                         EADDRINUSE)
            .about("network.address");
      }
    }
  }

  void adopt(std::optional<PortRange> range) {
    claims_.range_ = range;
    claims_.publications_ = assign_host_ports(request_.publications, range);
  }

  bool try_range(PortRange range) {
    adopt(range);
    sys::Fd label = labeller_.label(std::nullopt, range);
    if (bind_all(mappings_in(range, claims_.publications_), claims_.ports_)) {
      return false;
    }
    claims_.labels_.push_back(std::move(label));
    return true;
  }

  bool pick_some_range() {
    const std::vector<PortRange> in_use = ports_in_use(request_);
    for (const PortRange range : request_.preferred_ranges) {
      if (std::ranges::none_of(in_use, [&](PortRange other) { return other.overlaps(range); }) &&
          try_range(range)) {
        return true;
      }
    }
    const auto pick_around = [this](const std::vector<PortRange>& avoided) {
      return pick_range(avoided, std::random_device()(),
                        [this](PortRange block) { return try_range(block); });
    };
    std::vector<PortRange> unwanted = in_use;
    unwanted.insert(unwanted.end(), request_.last_resort.begin(), request_.last_resort.end());
    return pick_around(unwanted) || pick_around(in_use);
  }

  void take_ports_outside_range() {
    std::vector<Publication> publications = claims_.publications_;
    std::sort(publications.begin(), publications.end(), [](const Publication& a, const Publication& b) {
      return std::tie(a.host_port, a.protocol) < std::tie(b.host_port, b.protocol);
    });
    for (const Publication& publication : publications) {
      const PortMapping mapping = mapping_of(publication);
      if (!claims_.range_ || !claims_.range_->contains(mapping.host_port)) {
        claims_.labels_.push_back(labeller_.label(mapping.protocol, {mapping.host_port, mapping.host_port}));
        insist_on_ports({mapping}, "publish " + publication.name,
                        fmt::format("another host_port in network.publish.{}", publication.name),
                        "network.publish." + publication.name);
      }
    }
  }

  void insist_on_ports(const std::vector<PortMapping>& mappings, const std::string& action,
                       const std::string& alternative, std::string_view key) {
    while (const auto taken = bind_all(mappings, claims_.ports_)) {
      const auto holder = labeller_.holder_of(taken->protocol, taken->host_port);
      if (!may_be_dying(holder)) {
        throw sys::Error(fmt::format("cannot {}: {} holds {} port {}", action, describe(holder),
                                     to_string(taken->protocol), taken->host_port),
                         advice(holder, fmt::format("ss -tuanp sport = {}", taken->host_port), alternative),
                         EADDRINUSE)
            .about(std::string(key));
      }
    }
  }

  Claims& claims_;
  const ClaimRequest& request_;
  Labeller labeller_;
  sys::Retry retry_{dying_time};
};

Claims::Claims(const ClaimRequest& request) : tenant_(request.tenant) {
  if (request.address) {
    validate_address(*request.address);
  } else {
    validate_pool(request.pool);
  }
  if (request.range) {
    validate_range(*request.range);
  }
  Taker taker(*this, request);
  taker.take_address();
  taker.take_ports();
}

void sweep(Address address) {
  if (const auto claim = try_claim_address(address)) {
    const NetfilterSocket netfilter;
    remove_leftovers(Routing(), netfilter, address);
    try_to_forget_flows(netfilter, address);
  }
}

}  // namespace ranchshim::netns
