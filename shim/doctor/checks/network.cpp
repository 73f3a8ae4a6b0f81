// Checks of addresses, ports and forwarding against the network that the launcher stands in.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <bitset>

#include "netns/kernel/routing.h"
#include "netns/names.h"
#include "shim/doctor/checks/checks.h"
#include "sys/files.h"
#include "sys/text.h"

namespace ranchshim::shim::doctor {
namespace {

using netns::PortRange;
using netns::Subnet;
using Ports = std::bitset<65536>;

// Without default routes, the halves with which a VPN overrides one, and the routes to live tenants.
std::vector<Subnet> foreign_routes() {
  const netns::Routing routing;
  std::vector<Subnet> routes = routing.routed_subnets();
  std::erase_if(routes, [&](Subnet route) {
    return route.prefix < 8 || (route.prefix == 32 && routing.find_link(netns::link_name(route.base)));
  });
  return routes;
}

Verdict judge_pool(const tenants::DryRun& tenant, const std::vector<Subnet>& routes, std::uint64_t tenants) {
  const netns::ClaimRequest& claims = tenant.reservation.claims;
  const Subnet wanted = claims.address ? Subnet{*claims.address} : claims.pool;
  const std::string_view key = claims.address ? "network.address" : "network.pool";
  const std::string remedy = tenant.config.origins.locate(
      fmt::format("choose a {} that this network does not use; `ip route show table all` lists those in use",
                  key),
      key);
  std::optional<Subnet> widest;
  for (const Subnet route : routes) {
    if (route.overlaps(wanted) && (!widest || route.prefix < widest->prefix)) {
      widest = route;
    }
  }
  if (widest) {
    // New addresses are picked around routes, so a launch fails only where none is left.
    const bool covers_pool = !claims.address && widest->prefix <= wanted.prefix;
    return {covers_pool ? Level::fail : Level::warn,
            fmt::format("{} {} {} the node's route to {}", key, to_string(wanted),
                        covers_pool ? "lies within" : "overlaps", to_string(*widest)),
            remedy};
  }
  if (!claims.address && wanted.size() < tenants) {
    return fail(fmt::format("network.pool {} is too small for {} tenants", to_string(wanted), tenants),
                tenant.config.origins.locate("choose a larger network.pool", key));
  }
  return ok(fmt::format("{} meets none of the node's routes", to_string(wanted)));
}

// From "32768 60999", or from "80,9000-9009".
Ports ports_in(const sys::Path& file) {
  const std::string text = sys::read_file(file);
  Ports ports;
  for (const std::string_view item : sys::split(text, ",\n")) {
    const auto ends = sys::split(item, "- \t");
    const unsigned last = sys::parse_number<netns::Port>(ends.back()).value_or(0);
    for (unsigned port = sys::parse_number<netns::Port>(ends.front()).value_or(0); port <= last; ++port) {
      ports.set(port);
    }
  }
  return ports;
}

std::vector<PortRange> ranges_of(const Subject& subject) {
  std::vector<PortRange> ranges;
  const auto add = [&](PortRange range) {
    if (std::ranges::find(ranges, range) == ranges.end()) {
      ranges.push_back(range);
    }
  };
  for (const tenants::DryRun& tenant : subject.dry_runs) {
    const netns::ClaimRequest& claims = tenant.reservation.claims;
    if (claims.range || claims.auto_range) {
      add(claims.range.value_or(netns::auto_range_space));
    }
    for (const netns::Publication& port : claims.publications) {
      if (port.host_port || !(claims.range || claims.auto_range)) {
        add({port.host_port.value_or(port.port), port.host_port.value_or(port.port)});
      }
    }
  }
  return ranges;
}

}  // namespace

Verdict check_pool(const Subject& subject) {
  const std::vector<Subnet> routes = foreign_routes();
  std::vector<Verdict> verdicts;
  for (const tenants::DryRun& tenant : subject.dry_runs) {
    const auto sharers = std::ranges::count_if(subject.dry_runs, [&](const tenants::DryRun& other) {
      return !other.reservation.claims.address &&
             other.reservation.claims.pool == tenant.reservation.claims.pool;
    });
    verdicts.push_back(judge_pool(tenant, routes, subject.scaled(static_cast<std::uint64_t>(sharers))));
  }
  return worst_of(verdicts);
}

Verdict check_port_ranges(const Subject& subject) {
  const auto automatic = std::ranges::count_if(subject.dry_runs, [](const tenants::DryRun& tenant) {
    return tenant.reservation.claims.auto_range && !tenant.reservation.claims.range;
  });
  constexpr std::size_t blocks = netns::auto_range_space.size() / netns::auto_range_size;
  if (const std::uint64_t wanted = subject.scaled(static_cast<std::uint64_t>(automatic)); wanted > blocks) {
    return fail(fmt::format("{} has room for {} automatic port ranges, not {}",
                            to_string(netns::auto_range_space), blocks, wanted),
                "give the other tenants a network.port_range outside it");
  }
  const sys::Path reserved_file = "/proc/sys/net/ipv4/ip_local_reserved_ports";
  const Ports ephemeral = ports_in("/proc/sys/net/ipv4/ip_local_port_range") & ~ports_in(reserved_file);
  std::vector<std::string> exposed;
  for (const PortRange range : ranges_of(subject)) {
    if (((ephemeral >> range.first) << (ephemeral.size() - range.size())).any()) {
      exposed.push_back(range.size() == 1 ? std::to_string(range.first) : to_string(range));
    }
  }
  if (exposed.empty()) {
    return ok("no tenant's port is in the ephemeral range");
  }
  const std::string message =
      fmt::format("an outgoing connection can take a port of {} first: it meets the ephemeral range",
                  fmt::join(exposed, ", "));
  if (const std::string reserved(sys::trim(sys::read_file(reserved_file))); !reserved.empty()) {
    exposed.insert(exposed.begin(), reserved);
  }
  constexpr std::string_view setting = "net.ipv4.ip_local_reserved_ports";
  const std::string ports = fmt::format("{}", fmt::join(exposed, ","));
  // Each network namespace has its own.
  return warn(
      message,
      subject.host.on_host_network
          ? sysctl_remedy(setting, ports)
          : fmt::format("in this container, run `sysctl -w {}={}`, and keep it in the container's sysctls",
                        setting, ports));
}

Verdict check_forwarding(const Subject& subject) {
  constexpr std::string_view setting = "net.ipv4.ip_forward";
  if (read_sysctl(setting) != 0U) {
    return ok("IPv4 forwarding is on");
  }
  if (subject.host.on_host_network) {
    return fail("IPv4 forwarding is off on the host network", sysctl_remedy(setting, "1"));
  }
  if (::access("/proc/sys/net/ipv4/ip_forward", W_OK) == 0) {
    return ok("IPv4 forwarding is off in this network namespace; a launcher will turn it on");
  }
  if (::geteuid() != 0) {
    return needs_root();
  }
  return fail("IPv4 forwarding is off, and /proc/sys is read-only",
              "run the container privileged, or start it with the sysctl net.ipv4.ip_forward=1");
}

}  // namespace ranchshim::shim::doctor
