#include "tenants/distro/ports.h"

#include "sys/text.h"
#include "tenants/distro/command_line.h"

namespace ranchshim::tenants {

std::vector<netns::Publication> profile_publications(const Profile& profile, const Config& config) {
  std::vector<netns::Publication> publications;
  if (role_of(profile, config.command) == Role::agent) {
    return publications;
  }
  for (const ProfilePort& port : profile.ports) {
    const auto replaces_it = [&](const PublishEntry& entry) {
      return entry.name == port.name ||
             (entry.port == port.port && entry.protocol == netns::Protocol::tcp && !entry.host_ip);
    };
    if (std::ranges::none_of(config.network.publish, replaces_it)) {
      publications.push_back({.name = std::string(port.name), .port = port.port});
    }
  }
  return publications;
}

netns::Port listen_port(const TenantView& tenant, const ProfilePort& port) {
  DistroSettings arguments;
  arguments.add_arguments(find_program_call(tenant.workload.command).words);
  const DistroSettings::Value* const chosen =
      (tenant.profile->passes_arguments ? tenant.settings : arguments).last(port.setting);
  const netns::Port number = chosen != nullptr ? sys::parse_number<netns::Port>(chosen->text).value_or(0) : 0;
  return number != 0 ? number : port.port;
}

const netns::Publication* api_publication(const std::vector<netns::Publication>& ports) {
  auto found = std::ranges::find(ports, "api", &netns::Publication::name);
  if (found == ports.end()) {
    found = std::ranges::find(ports, api_port, &netns::Publication::port);
  }
  return found != ports.end() ? &*found : nullptr;
}

void follow_listen_ports(const TenantView& tenant, std::vector<netns::Publication>& publications) {
  for (const ProfilePort& port : tenant.profile->ports) {
    for (netns::Publication& publication : publications) {
      if (publication.name == port.name &&
          std::ranges::count(tenant.config.network.publish, port.name, &PublishEntry::name) == 0) {
        publication.port = listen_port(tenant, port);
      }
    }
  }
}

std::vector<netns::Publication> foreseen_ports(const netns::ClaimRequest& request) {
  if (request.auto_range && !request.range) {
    return request.publications;
  }
  return netns::assign_host_ports(request.publications, request.range);
}

}  // namespace ranchshim::tenants
