// Rancher answers plain http with a redirect to https. It takes the port that the client used, and puts 443
// in place of its last three digits: 80 leads to 443, and 20000 to 20443.
#pragma once

#include <span>
#include <vector>

#include "tenants/spec/plan.h"

namespace ranchshim::tenants {

// One that does not arrive at the tenant's own https port. Both are ports of the node.
struct StrayRedirect {
  netns::Port from;
  netns::Port to;
};

constexpr netns::Port redirect_target(netns::Port http) {
  return static_cast<netns::Port>(http / 1000 * 1000 + 443);
}

// Chooses the ports that are still open so that a Rancher's redirect arrives, and keeps other tenants'
// automatic ranges out of its way. For a plan that has its settings.
void plan_redirect(Plan& plan);

// Among those of `ports` that have a host port.
std::vector<StrayRedirect> stray_redirects(const Plan& plan, const std::vector<netns::Publication>& ports);
// Whether a tenant with these claims gets the TCP connections to a port of the node.
bool receives(netns::Port port, std::optional<netns::PortRange> range,
              const std::vector<netns::Publication>& ports);
// `receiver` describes the other tenant that has the port, where one is known.
Notice redirect_notice(StrayRedirect redirect, const std::optional<std::string>& receiver);

// For `check`: gives each plan the notices that are known before its start.
void note_stray_redirects(std::span<Plan> plans);

}  // namespace ranchshim::tenants
