#include "tenants/spec/profile.h"

#include "tenants/distro/command_line.h"
#include "tenants/places.h"
#include "tenants/spec/ports.h"
#include "tenants/spec/settings.h"
#include "tenants/spec/unfit_settings.h"

namespace ranchshim::tenants {
namespace {

bool has_kubernetes_keys(const Config& config) {
  return config.kubernetes.has_server_keys() || !config.kubernetes.config.empty();
}

void refuse_keys_without_profile(Plan& plan) {
  if (!has_kubernetes_keys(plan.config)) {
    return;
  }
  constexpr const char* hint = R"(set profile to "rancher", "k3s" or "rke2")";
  if (plan.config.profile == nullptr && plan.config.command.empty()) {
    plan.notices.push_back({"[kubernetes] is not checked: the profile depends on the command", hint});
    return;
  }
  throw plan.config.origins.error("kubernetes", "has no effect, since the profile is none", hint);
}

void warn_of_unread_script(Plan& plan) {
  if (const Profile* likely =
          plan.config.profile == nullptr ? profile_in_script(plan.workload.command) : nullptr) {
    plan.notices.push_back(
        {fmt::format(
             "no profile was chosen, though the shell command mentions {}: the tenant gets none of its "
             "ports, settings or checks",
             likely->name),
         fmt::format(R"(set profile = "{}", or "none" if that is right)", likely->name)});
  }
}

void require_fresh_settings_directory(const Plan& plan) {
  const auto& private_dirs = plan.config.storage.private_dirs;
  const auto found = std::ranges::find(private_dirs, sys::Path(plan.profile->settings_directory));
  if (found != private_dirs.end()) {
    throw plan.config.origins.error(fmt::format("storage.private[{}]", found - private_dirs.begin()),
                                    fmt::format("the profile makes {} afresh at each start", *found),
                                    "take it out, and bring your own files in with storage.mounts");
  }
}

void check_settings_location(Plan& plan, const DistroSettings& effective) {
  const sys::Path expected = sys::Path(plan.profile->settings_directory) / settings_file;
  const auto variable = plan.workload.environment.find(std::string(plan.profile->settings_variable));
  const DistroSettings::Value* flag =
      effective.has("config") ? effective.last("config") : effective.last("c");
  std::string chosen = flag != nullptr ? flag->text : expected.native();
  if (variable != plan.workload.environment.end() && !variable->second.empty()) {
    chosen = variable->second;
  }
  if (sys::normal(chosen) == expected) {
    return;
  }
  const std::string problem = fmt::format("{} will read {}, and miss the generated settings beside {}",
                                          plan.profile->distribution, chosen, expected);
  const std::string hint = fmt::format("mount that file on {} with storage.mounts instead", expected);
  if (has_kubernetes_keys(plan.config)) {
    throw plan.config.origins.error("kubernetes", problem, hint);
  }
  plan.notices.push_back({problem, hint});
}

// Anywhere else the cluster would be shared with other tenants, or thrown away with an overlay.
void check_data_location(Plan& plan) {
  DistroSettings& settings = plan.kubernetes.settings;
  const auto variable = plan.workload.environment.find(std::string(plan.profile->data_dir_variable));
  if (const DistroSettings::Value* brief = settings.last("d")) {
    settings.add({{"data-dir", brief->text}}, "the command line");
  } else if (variable != plan.workload.environment.end() && !variable->second.empty() &&
             !settings.has("data-dir")) {
    settings.add({{"data-dir", variable->second}}, variable->first);
  }
  const DistroSettings::Value* const chosen = settings.last("data-dir");
  if (chosen == nullptr) {
    return;
  }
  const sys::Path path = sys::normal(plan.workload.workdir / chosen->text);
  const auto holds_it = [&](const auto& mount) { return sys::is_within(path, mount.target); };
  const auto keeps_it = [&](const Mount& cover) {
    return holds_it(cover) &&
           (cover.kind == Mount::Kind::data || sys::is_within(cover.source, private_folder));
  };
  if (std::ranges::none_of(plan.mounts.covers, keeps_it) &&
      std::ranges::none_of(plan.mounts.volumes, holds_it)) {
    const sys::Error fault(
        fmt::format("{}: data-dir {} is not the tenant's own", chosen->source, path),
        fmt::format(
            "take it out, and choose the place with storage.data_dir; or bring {} in with storage.mounts",
            path));
    if (find_program_call(plan.workload.command).script_at == 0) {
      throw sys::Error(fault);
    }
    refuse_first_start(plan, fault);
    return;
  }
  plan.kubernetes.cluster_dir = path;
}

std::vector<netns::Subnet> ipv4_subnets(const std::vector<std::string>& ranges) {
  std::vector<netns::Subnet> subnets;
  for (const std::string& range : ranges) {
    try {
      subnets.push_back(netns::parse_subnet(range));
    } catch (const sys::Error&) {
      // An IPv6 range, or one that is the distribution's to judge.
      continue;
    }
  }
  return subnets;
}

}  // namespace

const Profile& choose_profile(const Config& config, const std::optional<Identity>& record) {
  if (config.profile != nullptr) {
    return *config.profile;
  }
  // An older release did not read scripts. A profile would give such a tenant other ports and settings.
  const bool ran_without =
      record && record->profile == "none" && find_program_call(config.command).script_at != 0;
  return ran_without ? profile_named("none") : profile_for_command(config.command);
}

std::vector<Mount> profile_covers(const Profile& profile) {
  std::vector<Mount> covers;
  std::ranges::transform(profile.private_directories, std::back_inserter(covers), private_directory);
  if (profile.is_kubernetes()) {
    covers.push_back({.kind = Mount::Kind::fresh, .target = profile.settings_directory});
  }
  return covers;
}

void apply_profile(Plan& plan, const Host& host) {
  const Profile& profile = *plan.profile;
  if (!profile.is_kubernetes()) {
    refuse_keys_without_profile(plan);
    warn_of_unread_script(plan);
    return;
  }
  std::erase_if(plan.workload.environment, [&](const auto& variable) {
    return profile.removes_variable(variable.first) && !plan.config.env.contains(variable.first);
  });
  if (profile.needs_overlay_root && !plan.mounts.in_place && !plan.config.storage.root) {
    plan.mounts.root = Root::overlay;
  }
  if (profile.needs_overlay_root && plan.config.security.user_namespace) {
    refuse_first_start(plan,
                       plan.config.origins.error(
                           "security.user_namespace",
                           "Rancher cannot run in one: its jailer copies devices and writes to its own image",
                           "turn security.user_namespace off"));
  }
  require_fresh_settings_directory(plan);
  if (plan.config.kubernetes.advertise_address && api_publication(plan.claims.publications) == nullptr) {
    throw plan.config.origins.error("kubernetes.advertise_address", "the API port is not published",
                                    fmt::format("add api = {} to [network.publish]", api_port));
  }
  plan.kubernetes.node_address = host.address;
  plan.kubernetes.user_files = gather_user_files(profile, plan.mounts);
  probe_user_files(plan);

  const GeneratedSettings settings = asked_settings(plan);
  check_settings_location(plan, settings.effective);
  plan.kubernetes.settings = settings.effective;
  plan.kubernetes.pinned = pinned_settings(profile, settings.effective);
  check_data_location(plan);
  check_unfit_settings(plan);
  follow_listen_ports(plan);
  plan.network.inner_subnets = ipv4_subnets(settings.inner_ranges);
  if (!settings.effective.is_on("disable-agent")) {
    plan.controllers = {"cpu", "cpuset", "memory", "pids"};
  }
}

}  // namespace ranchshim::tenants
