// What a profile adds to a plan: mounts, ports, environment and the Kubernetes settings.
#pragma once

#include <optional>
#include <vector>

#include "tenants/plan/generated.h"
#include "tenants/plan/plan.h"

namespace ranchshim::tenants {

const Profile& choose_profile(const Config& config);
std::vector<Mount> profile_covers(const Profile& profile);
// The profile's ports that the tenant file neither drops nor publishes in its own way.
std::vector<netns::Publication> profile_publications(const Profile& profile, const Config& config);
// For a plan that has its settings.
netns::Port listen_port(const Plan& plan, const ProfilePort& port);
const netns::Publication* api_publication(const std::vector<netns::Publication>& ports);

// Completes a plan that has its mounts and claims. Throws for settings that could not work.
void apply_profile(Plan& plan, const Surroundings& here);

// As far as they are known before a start: what depends on a range that is yet to be picked is missing.
GeneratedSettings foreseen_settings(const Plan& plan, const cgroups::Ceiling& ceiling);
// The content of the tenant's settings directory for one start.
std::vector<GeneratedFile> settings_files(const Plan& plan, const Identity& identity,
                                          const cgroups::Ceiling& ceiling);

}  // namespace ranchshim::tenants
