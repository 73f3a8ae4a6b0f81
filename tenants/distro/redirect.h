// Rancher answers plain http with a redirect to https. It takes the port that the client used, and puts 443
// in place of its last three digits: 80 leads to 443, and 20000 to 20443.
#pragma once

#include <span>
#include <vector>

#include "tenants/distro/tenant_view.h"

namespace ranchshim::tenants {

// Where Rancher listens, inside the tenant.
struct WebPorts {
  netns::Port http;
  netns::Port https;
};

// Nothing for any other profile.
std::optional<WebPorts> web_ports(const TenantView& tenant);

// One that does not arrive at the tenant's own https port. Both are ports of the node.
struct StrayRedirect {
  netns::Port from;
  netns::Port to;
};

constexpr netns::Port redirect_target(netns::Port http) {
  return static_cast<netns::Port>(http / 1000 * 1000 + 443);
}

// Chooses the ports that are still open so that a Rancher's redirect arrives, and keeps other tenants'
// automatic ranges out of its way.
void aim_redirect(const TenantView& tenant, netns::ClaimRequest& claims);

// Among those of `ports` that have a host port.
std::vector<StrayRedirect> stray_redirects(const std::optional<WebPorts>& web,
                                           const std::vector<netns::Publication>& ports);
// Whether a tenant with these claims gets the TCP connections to a port of the node.
bool receives(netns::Port port, std::optional<netns::PortRange> range,
              const std::vector<netns::Publication>& ports);
// `receiver` describes the other tenant that has the port, where one is known.
Finding redirect_notice(StrayRedirect redirect, const std::optional<std::string>& receiver);

// Whoever had one of these ports of the node would get the clients of a Rancher that publishes `ports`.
std::vector<netns::Port> redirect_targets(const std::vector<netns::Publication>& ports);

}  // namespace ranchshim::tenants
