// The ports that a plan publishes.
#pragma once

#include <vector>

#include "tenants/spec/plan.h"

namespace ranchshim::tenants {

// The profile's ports that the tenant file neither drops nor publishes in its own way.
std::vector<netns::Publication> profile_publications(const Profile& profile, const Config& config);
// For a plan that has its settings.
netns::Port listen_port(const Plan& plan, const ProfilePort& port);
const netns::Publication* api_publication(const std::vector<netns::Publication>& ports);
// Publishes the profile's ports wherever the workload was told to listen.
void follow_listen_ports(Plan& plan);

// The plan's publications, with a host port wherever it is known before the start.
std::vector<netns::Publication> foreseen_ports(const Plan& plan);

}  // namespace ranchshim::tenants
