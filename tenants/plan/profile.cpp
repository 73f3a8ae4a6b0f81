#include "tenants/plan/profile.h"

#include <unistd.h>

#include "sys/files.h"
#include "sys/text.h"
#include "tenants/places.h"
#include "tenants/plan/conflicts.h"

namespace ranchshim::tenants {
namespace {

bool has_kubernetes_keys(const Config& config) {
  return config.kubernetes != KubernetesConfig{};
}

OwnSettings own_settings(const Plan& plan) {
  OwnSettings own = read_own_settings(*plan.profile, plan.kubernetes.own_files);
  const auto arguments = distribution_arguments(*plan.profile, plan.workload.command);
  own.arguments.assign(arguments.begin(), arguments.end());
  return own;
}

GeneratedSettings generate(const Plan& plan, const std::vector<netns::Publication>& ports,
                           std::optional<netns::PortRange> range, const cgroups::Ceiling& ceiling) {
  TenantFacts facts;
  facts.role = role_of(*plan.profile, plan.workload.command);
  // Pods' tenants may all be called "default", and then their hostnames differ.
  facts.seed = plan.name + '/' + plan.hostname;
  if (const netns::Publication* api = api_publication(ports)) {
    facts.api_host_port = api->host_port;
    if (const auto address = api->host_ip ? api->host_ip : plan.kubernetes.node_address) {
      facts.node_addresses = {to_string(*address)};
    }
  }
  if (const auto forwarded = range && !plan.adopted ? netns::forwarded_part(*range) : std::nullopt) {
    facts.node_ports = to_string(*forwarded);
  }
  facts.cpu_limit = ceiling.cpu;
  facts.node_cpu = {static_cast<std::uint64_t>(::sysconf(_SC_NPROCESSORS_ONLN)) * 1000};
  const OwnSettings own = plan.kubernetes.own_files_readable ? own_settings(plan) : OwnSettings{};
  return generate_settings(*plan.profile, plan.config.kubernetes, own, facts);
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

void require_fresh_settings_directory(const Plan& plan) {
  const auto& private_dirs = plan.config.storage.private_dirs;
  const auto found = std::ranges::find(private_dirs, sys::Path(plan.profile->settings_directory));
  if (found != private_dirs.end()) {
    throw plan.config.origins.error(fmt::format("storage.private[{}]", found - private_dirs.begin()),
                                    fmt::format("the profile makes {} afresh at each start", *found),
                                    "take it out, and bring your own files in with storage.mounts");
  }
}

// `check` needs no root, and a config.yaml with a token in it is often for root alone.
void probe_own_files(Plan& plan) {
  try {
    static_cast<void>(own_settings(plan));
  } catch (const sys::Error& error) {
    if (error.code() != EACCES || ::geteuid() == 0) {
      throw;
    }
    plan.kubernetes.own_files_readable = false;
    plan.notices.push_back({error.what(), "run as root to see how your own settings combine with these"});
  }
}

void check_settings_location(Plan& plan, const Settings& effective) {
  const sys::Path expected = sys::Path(plan.profile->settings_directory) / settings_file;
  const auto variable = plan.workload.environment.find(std::string(plan.profile->settings_variable));
  const Settings::Value* flag = effective.has("config") ? effective.last("config") : effective.last("c");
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
  Settings& settings = plan.kubernetes.settings;
  const auto variable = plan.workload.environment.find(std::string(plan.profile->data_dir_variable));
  if (const Settings::Value* brief = settings.last("d")) {
    settings.add({{"data-dir", brief->text}}, "the command line");
  } else if (variable != plan.workload.environment.end() && !variable->second.empty() &&
             !settings.has("data-dir")) {
    settings.add({{"data-dir", variable->second}}, variable->first);
  }
  const Settings::Value* const chosen = settings.last("data-dir");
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
    throw sys::Error(
        fmt::format("{}: data-dir {} is not the tenant's own", chosen->source, path),
        fmt::format(
            "take it out, and choose the place with storage.data_dir; or bring {} in with storage.mounts",
            path));
  }
  plan.kubernetes.cluster_dir = path;
}

// The user's files are read at each start, but ports, checks and the record only when the launcher starts.
void require_as_planned(const Plan& plan, const Settings& effective) {
  for (const std::string_view key : {"https-listen-port", "data-dir"}) {
    const Settings::Value* const now = effective.last(key);
    const Settings::Value* const planned = plan.kubernetes.settings.last(key);
    if (now != nullptr && (planned == nullptr || planned->text != now->text)) {
      throw sys::Error(fmt::format("{}: {} has changed since the launcher started", now->source, key),
                       "start the launcher again, so that it plans for the new value");
    }
  }
}

// The profile's ports are published wherever the workload was told to listen.
void follow_listen_ports(Plan& plan) {
  for (const ProfilePort& port : plan.profile->ports) {
    for (netns::Publication& publication : plan.claims.publications) {
      if (publication.name == port.name &&
          std::ranges::count(plan.config.network.publish, port.name, &PublishEntry::name) == 0) {
        publication.port = listen_port(plan, port);
      }
    }
  }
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

const Profile& choose_profile(const Config& config) {
  return config.profile != nullptr ? *config.profile : profile_for_command(config.command);
}

std::vector<Mount> profile_covers(const Profile& profile) {
  std::vector<Mount> covers;
  std::ranges::transform(profile.private_directories, std::back_inserter(covers), private_directory);
  if (profile.is_kubernetes()) {
    covers.push_back({.kind = Mount::Kind::fresh, .target = profile.settings_directory});
  }
  return covers;
}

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

netns::Port listen_port(const Plan& plan, const ProfilePort& port) {
  Settings arguments;
  arguments.add_arguments(plan.workload.command);
  const Settings::Value* const chosen =
      (plan.profile->passes_arguments ? plan.kubernetes.settings : arguments).last(port.setting);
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

void apply_profile(Plan& plan, const Surroundings& here) {
  const Profile& profile = *plan.profile;
  if (!profile.is_kubernetes()) {
    refuse_keys_without_profile(plan);
    return;
  }
  std::erase_if(plan.workload.environment, [&](const auto& variable) {
    return profile.removes_variable(variable.first) && !plan.config.env.contains(variable.first);
  });
  if (profile.needs_overlay_root && !plan.mounts.in_place && !plan.config.storage.root) {
    plan.mounts.root = Root::overlay;
  }
  if (profile.needs_overlay_root && plan.config.security.user_namespace) {
    plan.notices.push_back({"Rancher writes to its own image, which root in a user namespace may not do",
                            "if it fails to start, turn security.user_namespace off"});
  }
  require_fresh_settings_directory(plan);
  if (plan.config.kubernetes.advertise_address && api_publication(plan.claims.publications) == nullptr) {
    throw plan.config.origins.error("kubernetes.advertise_address", "the API port is not published",
                                    fmt::format("add api = {} to [network.publish]", api_port));
  }
  plan.kubernetes.node_address = here.address;
  plan.kubernetes.own_files = gather_own_files(profile, plan.mounts);
  probe_own_files(plan);

  const GeneratedSettings settings = foreseen_settings(plan, {});
  check_settings_location(plan, settings.effective);
  plan.kubernetes.settings = settings.effective;
  check_data_location(plan);
  follow_listen_ports(plan);
  plan.network.inner_subnets = ipv4_subnets(settings.inner_ranges);
  if (!settings.effective.is_on("disable-agent")) {
    plan.controllers = {"cpu", "cpuset", "memory", "pids"};
  }
}

GeneratedSettings foreseen_settings(const Plan& plan, const cgroups::Ceiling& ceiling) {
  return generate(plan, foreseen_ports(plan), plan.claims.range, ceiling);
}

std::vector<GeneratedFile> settings_files(const Plan& plan, const Identity& identity,
                                          const cgroups::Ceiling& ceiling) {
  std::vector<GeneratedFile> files;
  if (!plan.profile->is_kubernetes()) {
    return files;
  }
  for (const OwnFile& file : plan.kubernetes.own_files) {
    if (const auto status = file.is_mounted ? std::nullopt : sys::stat_path(file.source)) {
      files.push_back({file.target, sys::read_file(file.source), status->st_mode & ACCESSPERMS});
    }
  }
  const GeneratedSettings generated = generate(plan, identity.ports, identity.range, ceiling);
  require_as_planned(plan, generated.effective);
  for (const SettingsFile& file : generated.files) {
    files.push_back({plan.profile->settings_directory / file.path, to_settings_file(file.settings), 0600});
  }
  return files;
}

}  // namespace ranchshim::tenants
