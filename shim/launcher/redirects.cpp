#include "shim/launcher/redirects.h"

#include <set>

#include "netns/claims/labels.h"
#include "shim/runtime/log.h"
#include "tenants/distro/redirect.h"

namespace ranchshim::shim {
namespace {

// Most tenants have none, and so need not read the labels.
std::set<netns::Port> possible_targets(const netns::Claims& claims) {
  std::set<netns::Port> targets;
  for (const netns::HeldPort& held : claims.ports()) {
    const netns::PortMapping& mapping = held.mapping();
    if (mapping.protocol == netns::Protocol::tcp &&
        mapping.host_port == tenants::redirect_target(mapping.host_port)) {
      targets.insert(mapping.host_port);
    }
  }
  return targets;
}

}  // namespace

std::vector<sys::Fd> announce_redirects(const tenants::Reservation& reservation,
                                        const netns::Claims& claims) {
  const std::vector<tenants::StrayRedirect> strays =
      tenants::stray_redirects(reservation.cluster.web_ports, claims.publications());
  const std::set<netns::Port> targets = possible_targets(claims);
  std::vector<sys::Fd> labels;
  if (strays.empty() && targets.empty()) {
    return labels;
  }
  const netns::Labeller labeller(reservation.name);
  for (const tenants::StrayRedirect redirect : strays) {
    // The label goes up first, so that of two tenants that start together one sees the other.
    labels.push_back(labeller.label_redirect(redirect.to));
    const auto holder =
        targets.contains(redirect.to) ? std::nullopt : labeller.holder_of(netns::Protocol::tcp, redirect.to);
    const tenants::Finding notice = tenants::redirect_notice(
        redirect, holder ? std::optional(netns::describe_tenant(*holder, reservation.name)) : std::nullopt);
    log::write(log::Level::warn, notice.message, notice.hint);
  }
  for (const netns::Port port : targets) {
    if (const auto rancher = labeller.redirector_to(port)) {
      log::write(
          log::Level::warn,
          fmt::format("the Rancher of {} redirects its http clients to port {}, which is this tenant's",
                      netns::describe_tenant(*rancher, reservation.name), port),
          "give this tenant other ports, or set network.publish.http = false for that one");
    }
  }
  return labels;
}

}  // namespace ranchshim::shim
