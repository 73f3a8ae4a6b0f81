#include "tenants/distro/redirect.h"

#include "tenants/distro/ports.h"

namespace ranchshim::tenants {
namespace {

// The last thousand of the automatic ports is for the Ranchers that are too many to have a thousand each. Its
// own target stays free, so that their redirects fail rather than reach a neighbour.
constexpr netns::Port overflow_start = netns::auto_range_space.last / 1000 * 1000;

bool leads_to(const netns::Publication& publication, netns::Port inside) {
  return publication.protocol == netns::Protocol::tcp && publication.port == inside;
}

std::vector<StrayRedirect> strays_among(const std::vector<netns::Publication>& ports, WebPorts web) {
  std::vector<StrayRedirect> strays;
  for (const netns::Publication& http : ports) {
    if (!leads_to(http, web.http) || !http.host_port) {
      continue;
    }
    const netns::Port target = redirect_target(*http.host_port);
    if (std::ranges::none_of(ports, [&](const netns::Publication& https) {
          return leads_to(https, web.https) && https.host_port == target &&
                 (!https.host_ip || https.host_ip == http.host_ip);
        })) {
      strays.push_back({*http.host_port, target});
    }
  }
  return strays;
}

// An http port that lies outside the range is no concern of the range's.
bool arrives_with(const std::vector<netns::Publication>& ports, netns::PortRange range, WebPorts web) {
  try {
    return std::ranges::none_of(strays_among(netns::assign_host_ports(ports, range), web),
                                [&](StrayRedirect stray) { return range.contains(stray.from); });
  } catch (const sys::Error&) {
    // A host_port of the user's is in the way.
    return false;
  }
}

netns::PortRange auto_block_at(unsigned first) {
  return {static_cast<netns::Port>(first), static_cast<netns::Port>(first + netns::auto_range_size - 1)};
}

// Ports are given out in order from the start of a range, so where it starts decides whether https gets 443.
std::vector<netns::PortRange> ranges_for_rancher(const std::vector<netns::Publication>& ports, WebPorts web) {
  std::vector<netns::PortRange> ranges;
  for (unsigned target = redirect_target(netns::auto_range_space.first); target < overflow_start;
       target += 1000) {
    for (unsigned before = 0; before < netns::publishing_ports; ++before) {
      if (const netns::PortRange range = auto_block_at(target - before); arrives_with(ports, range, web)) {
        ranges.push_back(range);
        break;
      }
    }
  }
  for (netns::PortRange range = auto_block_at(overflow_start); range.last <= netns::auto_range_space.last;
       range = auto_block_at(range.last + 1U)) {
    if (!range.contains(redirect_target(overflow_start))) {
      ranges.push_back(range);
    }
  }
  return ranges;
}

void move_https_to_target(const TenantView& tenant, WebPorts web, netns::ClaimRequest& claims) {
  const netns::PortRange range = claims.range.value();
  std::vector<netns::Publication> ports = claims.publications;
  const netns::Port target = redirect_target(range.first);
  const auto https = std::ranges::find_if(
      ports, [&](const netns::Publication& port) { return leads_to(port, web.https) && !port.host_port; });
  if (https == ports.end() || !range.contains(target)) {
    return;
  }
  const auto must_stay = [&](const netns::Publication& old) {
    return old.host_port == target || (old.name == https->name && range.contains(old.host_port.value()));
  };
  https->host_port = target;
  if (!(tenant.record && std::ranges::any_of(tenant.record->ports, must_stay)) &&
      arrives_with(ports, range, web)) {
    claims.publications = std::move(ports);
  }
}

}  // namespace

std::optional<WebPorts> web_ports(const TenantView& tenant) {
  if (tenant.profile->name != "rancher") {
    return std::nullopt;
  }
  const auto inside = [&](std::string_view name) {
    return listen_port(tenant, *std::ranges::find(tenant.profile->ports, name, &ProfilePort::name));
  };
  return WebPorts{inside("http"), inside("https")};
}

void aim_redirect(const TenantView& tenant, netns::ClaimRequest& claims) {
  const auto web = web_ports(tenant);
  if (claims.range) {
    if (web) {
      move_https_to_target(tenant, *web, claims);
    }
    return;
  }
  if (!claims.auto_range) {
    return;
  }
  for (unsigned target = redirect_target(netns::auto_range_space.first);
       target < netns::auto_range_space.last; target += 1000) {
    // The range of a Rancher that has http just before https.
    claims.last_resort.push_back(auto_block_at(target - 1));
  }
  if (web && std::ranges::any_of(claims.publications, [&](const netns::Publication& port) {
        return leads_to(port, web->http) && !port.host_port;
      })) {
    claims.preferred_ranges = ranges_for_rancher(claims.publications, *web);
  }
}

std::vector<StrayRedirect> stray_redirects(const std::optional<WebPorts>& web,
                                           const std::vector<netns::Publication>& ports) {
  return web ? strays_among(ports, *web) : std::vector<StrayRedirect>{};
}

std::vector<netns::Port> redirect_targets(const std::vector<netns::Publication>& ports) {
  std::vector<netns::Port> targets;
  for (const netns::Publication& port : ports) {
    if (port.host_port && port.name == "http") {
      targets.push_back(redirect_target(*port.host_port));
    }
  }
  return targets;
}

bool receives(netns::Port port, std::optional<netns::PortRange> range,
              const std::vector<netns::Publication>& ports) {
  return (range && range->contains(port)) || std::ranges::any_of(ports, [&](const netns::Publication& each) {
           return each.protocol == netns::Protocol::tcp && each.host_port == port;
         });
}

Finding redirect_notice(StrayRedirect redirect, const std::optional<std::string>& receiver) {
  return {fmt::format("Rancher redirects http on port {} to port {}, which {}", redirect.from, redirect.to,
                      receiver ? "belongs to " + *receiver : "is not its https port"),
          fmt::format("publish https with host_port = {} if that is free, or choose a network.port_range "
                      "that starts at a port ending in 440; or set network.publish.http = false",
                      redirect.to)};
}

}  // namespace ranchshim::tenants
