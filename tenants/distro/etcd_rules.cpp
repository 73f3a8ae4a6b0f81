#include "tenants/distro/etcd_rules.h"

namespace ranchshim::tenants {
namespace {

constexpr Version first_with_embedded_etcd{2, 6, 3};
constexpr const char* image_folder = "/var/lib/rancher/etcd";
constexpr const char* management_state = "/var/lib/rancher/management-state/etcd";

bool names_program(std::span<const std::string> command, std::string_view program) {
  return std::ranges::any_of(command,
                             [&](const std::string& word) { return sys::Path(word).filename() == program; });
}

}  // namespace

EtcdRules etcd_rules(const Profile& profile, const std::map<std::string, std::string>& environment,
                     std::span<const std::string> command) {
  const auto version = rancher_version(profile, environment);
  if (!version) {
    return {.program = std::string(profile.name),
            .places = profile.etcd_places,
            .resets_at_every_start = profile.resets_etcd};
  }
  EtcdRules rules{.program = "Rancher " + to_string(*version), .places = {management_state, image_folder}};
  if (*version < first_with_embedded_etcd) {
    rules.is_embedded = false;
    return rules;
  }
  rules.places = {profile.etcd_places.front()};
  // The link and the reset are the entrypoint's, which knows only the default data-dir.
  const bool skips_entrypoint = names_program(command, "rancher") && !names_program(command, "entrypoint.sh");
  if (!skips_entrypoint && profile.cluster_dir == profile_named(profile.name).cluster_dir) {
    const bool is_mended = *version > first_with_embedded_etcd ||
                           environment.at("CATTLE_SERVER_VERSION").find("-patch") != std::string::npos;
    rules.places.emplace_back(is_mended ? management_state : image_folder);
    rules.resets_at_every_start = true;
  }
  return rules;
}

}  // namespace ranchshim::tenants
