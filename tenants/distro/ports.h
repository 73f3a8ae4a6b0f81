// The ports that a profile publishes.
#pragma once

#include <vector>

#include "tenants/distro/tenant_view.h"

namespace ranchshim::tenants {

// The profile's ports that the tenant file neither drops nor publishes in its own way.
std::vector<netns::Publication> profile_publications(const Profile& profile, const Config& config);

netns::Port listen_port(const TenantView& tenant, const ProfilePort& port);
const netns::Publication* api_publication(const std::vector<netns::Publication>& ports);
// Publishes the profile's ports wherever the workload was told to listen.
void follow_listen_ports(const TenantView& tenant, std::vector<netns::Publication>& publications);

// The publications, with a host port wherever it is known before the start.
std::vector<netns::Publication> foreseen_ports(const netns::ClaimRequest& request);

}  // namespace ranchshim::tenants
