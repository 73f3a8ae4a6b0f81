#include "tenants/distro/reserve.h"

#include "tenants/distro/adoption.h"
#include "tenants/distro/command_line.h"
#include "tenants/distro/node_name.h"
#include "tenants/distro/node_ports.h"
#include "tenants/distro/ports.h"
#include "tenants/distro/run_settings.h"
#include "tenants/distro/unfit_settings.h"
#include "tenants/places.h"

namespace ranchshim::tenants {
namespace {

bool has_kubernetes_keys(const Config& config) {
  return config.kubernetes.has_server_keys() || !config.kubernetes.config.empty();
}

void refuse_keys_without_profile(const TenantView& tenant, std::vector<Finding>& notices) {
  if (!has_kubernetes_keys(tenant.config)) {
    return;
  }
  constexpr const char* hint = R"(set profile to "rancher", "k3s" or "rke2")";
  if (!tenant.config.profile && tenant.config.command.empty()) {
    notices.push_back({"[kubernetes] is not checked: the profile depends on the command", hint});
    return;
  }
  throw tenant.config.origins.error("kubernetes", "has no effect, since the profile is none", hint);
}

void warn_of_unread_script(const TenantView& tenant, std::vector<Finding>& notices) {
  if (const Profile* likely = !tenant.config.profile ? profile_in_script(tenant.workload.command) : nullptr) {
    notices.push_back(
        {fmt::format(
             "no profile was chosen, though the shell command mentions {}: the tenant gets none of its "
             "ports, settings or checks",
             likely->name),
         fmt::format(R"(set profile = "{}", or "none" if that is right)", likely->name)});
  }
}

void require_fit_keys(const TenantInputs& tenant) {
  if (tenant.config.kubernetes.advertise_address && api_publication(tenant.claims.publications) == nullptr) {
    throw tenant.config.origins.error("kubernetes.advertise_address", "the API port is not published",
                                      fmt::format("add api = {} to [network.publish]", api_port));
  }
  const auto& private_dirs = tenant.config.storage.private_dirs;
  const auto found = std::ranges::find(private_dirs, sys::Path(tenant.profile->settings_directory));
  if (found != private_dirs.end()) {
    throw tenant.config.origins.error(fmt::format("storage.private[{}]", found - private_dirs.begin()),
                                      fmt::format("the profile makes {} afresh at each start", *found),
                                      "take it out, and bring your own files in with storage.mounts");
  }
}

void check_user_namespace(const TenantView& tenant, std::vector<Finding>& notices) {
  if (tenant.profile->needs_overlay_root && tenant.config.security.user_namespace) {
    tenant.refuse_first_start(
        tenant.config.origins.error(
            "security.user_namespace",
            "Rancher cannot run in one: its jailer copies devices and writes to its own image",
            "turn security.user_namespace off"),
        notices);
  }
}

void check_settings_location(const TenantView& tenant, std::vector<Finding>& notices) {
  const DistroSettings& effective = tenant.settings;
  const sys::Path expected = sys::Path(tenant.profile->settings_directory) / settings_file;
  const auto variable = tenant.workload.environment.find(std::string(tenant.profile->settings_variable));
  const DistroSettings::Value* flag =
      effective.has("config") ? effective.last("config") : effective.last("c");
  std::string chosen = flag != nullptr ? flag->text : expected.native();
  if (variable != tenant.workload.environment.end() && !variable->second.empty()) {
    chosen = variable->second;
  }
  if (sys::normal(chosen) == expected) {
    return;
  }
  const std::string problem = fmt::format("{} will read {}, and miss the generated settings beside {}",
                                          tenant.profile->distribution, chosen, expected);
  const std::string hint = fmt::format("mount that file on {} with storage.mounts instead", expected);
  if (has_kubernetes_keys(tenant.config)) {
    throw tenant.config.origins.error("kubernetes", problem, hint);
  }
  notices.push_back({problem, hint});
}

// Anywhere else the cluster would be shared with other tenants, or thrown away with an overlay.
std::optional<sys::Path> choose_cluster_dir(const TenantView& tenant, std::vector<Finding>& notices) {
  const DistroSettings::Value* const chosen = tenant.settings.last("data-dir");
  if (chosen == nullptr) {
    return std::nullopt;
  }
  const sys::Path path = sys::normal(tenant.workload.workdir / chosen->text);
  const auto holds_it = [&](const auto& mount) { return sys::is_within(path, mount.target); };
  const auto keeps_it = [&](const Mount& cover) {
    return holds_it(cover) &&
           (cover.kind == Mount::Kind::data || sys::is_within(cover.source, private_folder));
  };
  if (std::ranges::none_of(tenant.mounts.covers, keeps_it) &&
      std::ranges::none_of(tenant.mounts.volumes, holds_it)) {
    const sys::Error fault(
        fmt::format("{}: data-dir {} is not the tenant's own", chosen->source, path),
        fmt::format(
            "take it out, and choose the place with storage.data_dir; or bring {} in with storage.mounts",
            path));
    if (find_program_call(tenant.workload.command).script_at == 0) {
      throw sys::Error(fault);
    }
    tenant.refuse_first_start(fault, notices);
    return std::nullopt;
  }
  return path;
}

// The identity record keeps the answer, since a backup has no tenant file to read.
bool names_external_datastore(const TenantView& tenant) {
  return tenant.datastore_endpoint() || tenant.settings.is_on("disable-etcd") ||
         tenant.settings.flag("kube-apiserver-arg", "etcd-servers");
}

}  // namespace

const Profile& choose_profile(const Config& config, const std::optional<Identity>& record) {
  if (config.profile) {
    return profile_named(*config.profile);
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

ClusterReservation reserve_cluster(TenantInputs inputs, std::vector<Finding>& notices) {
  const bool is_kubernetes = inputs.profile->is_kubernetes();
  if (is_kubernetes) {
    require_fit_keys(inputs);
  }
  TenantView tenant = view_tenant(std::move(inputs));
  if (tenant.unreadable_files) {
    notices.push_back(Finding::warning(*tenant.unreadable_files));
  }
  if (is_kubernetes) {
    check_user_namespace(tenant, notices);
    check_settings_location(tenant, notices);
    tenant.cluster_dir = choose_cluster_dir(tenant, notices);
    check_unfit_settings(tenant, notices);
    follow_listen_ports(tenant, tenant.claims.publications);
  } else {
    refuse_keys_without_profile(tenant, notices);
    warn_of_unread_script(tenant, notices);
  }
  aim_redirect(tenant, tenant.claims);

  DataSurvey survey = survey_data(tenant);
  tenant.adopted = survey.adopted;
  KeptNode node = keep_node(tenant);
  std::ranges::move(node.findings, std::back_inserter(notices));
  if (auto finding = is_kubernetes ? judge_node_ports(tenant, !tenant.record) : std::nullopt) {
    notices.push_back(std::move(*finding));
  }
  std::ranges::move(survey.findings, std::back_inserter(notices));

  ClusterReservation reserved{
      .hostname = std::move(node.hostname),
      .claims = tenant.claims,
      .first_files = std::move(node.files),
      .cluster = {.adopted = survey.adopted,
                  .cluster_dir = tenant.cluster_dir,
                  .datastore = std::move(survey.datastore),
                  .external_datastore = is_kubernetes && names_external_datastore(tenant),
                  .pinned = tenant.pinned,
                  .web_ports = web_ports(tenant)},
      .requirements = node_requirements(tenant)};
  // A data-dir of the user's may also lie on a volume that was carried in.
  for (const Volume& volume : tenant.cluster_dir ? tenant.mounts.volumes : tenant.config.storage.mounts) {
    reserved.cluster.volumes.push_back(volume.target);
  }
  return reserved;
}

}  // namespace ranchshim::tenants
