#include "shim/cli/reports/profile_report.h"

#include "cgroups/home.h"
#include "shim/runtime/log.h"
#include "tenants/spec/ports.h"
#include "tenants/spec/settings.h"
#include "tenants/state/json.h"

namespace ranchshim::shim {

using tenants::Json;

namespace {

bool is_secret(std::string_view key) {
  // The endpoint of an SQL datastore holds its password.
  return std::ranges::any_of(std::array{"token", "secret", "-key", "vpn-auth", "datastore-endpoint"},
                             [&](std::string_view ending) { return key.ends_with(ending); });
}

// For the version that last ran: only a start can ask for the present one.
tenants::RunSettings settings_here(const tenants::Plan& plan) {
  const cgroups::Limits& limits = plan.config.resources;
  // Files are also checked where there are no cgroups.
  cgroups::Ceiling ceiling{limits.memory, limits.cpu};
  tenants::SettingsTarget target{plan.cluster_record ? std::optional(plan.cluster_record->version)
                                                     : std::nullopt};
  try {
    const cgroups::Home home = cgroups::Home::find(sys::read_mountinfo());
    ceiling = home.ceiling(home.effective(limits));
    target.has_cgroup_v1 = home.mode() != cgroups::Mode::v2;
  } catch (const sys::Error& error) {
    log::debug("going by the tenant file's limits: {}", error.what());
  }
  return tenants::foreseen_settings(plan, ceiling, target);
}

Json files_of(const tenants::Profile& profile, const tenants::GeneratedSettings& generated) {
  Json files = Json::object();
  for (const tenants::SettingsFile& file : generated.files) {
    Json& content = files[(profile.settings_directory / file.path).native()];
    for (const auto& [key, value] : file.settings) {
      content[key] =
          is_secret(key) ? Json("(hidden)") : std::visit([](const auto& held) { return Json(held); }, value);
    }
  }
  return files;
}

// What the generated files lack because the range is yet to be picked.
Json pending_of(const tenants::Plan& plan) {
  Json pending = Json::array();
  if (!plan.claims.auto_range || plan.claims.range ||
      role_of(*plan.profile, plan.workload.command) == tenants::Role::agent) {
    return pending;
  }
  if (!plan.adopted) {
    pending.push_back("service-node-port-range");
  }
  const netns::Publication* api = tenants::api_publication(plan.claims.publications);
  if (plan.config.kubernetes.advertise_address && api != nullptr && !api->host_port) {
    pending.push_back("advertise-port");
  }
  return pending;
}

}  // namespace

Json kubernetes_report(const tenants::Plan& plan) {
  const tenants::Profile profile = plan.places();
  if (!profile.is_kubernetes()) {
    return nullptr;
  }
  const auto [generated, notices, record] = settings_here(plan);
  std::vector<std::string> overridden = generated.overridden;
  std::ranges::transform(notices, std::back_inserter(overridden), &tenants::Notice::message);
  Json user_files = Json::array();
  for (const tenants::UserFile& file : plan.kubernetes.user_files) {
    user_files.push_back({{"target", file.target}, {"source", file.source}});
  }
  return {{"version", record ? Json(to_string(record->version)) : Json()},
          {"adopted", plan.adopted},
          {"etcd_dir", tenants::or_null(plan.datastore.etcd)},
          {"sqlite_file", tenants::or_null(plan.datastore.sqlite)},
          {"removed_env", profile.removed_environment},
          {"kubeconfig", profile.kubeconfig},
          {"log_files", profile.log_files},
          {"certificate_places", profile.certificate_places},
          {"own_files", user_files},
          {"settings", files_of(profile, generated)},
          {"set_at_first_start", pending_of(plan)},
          {"settings_as_flags", !generated.as_flags.empty()},
          {"overridden", overridden}};
}

}  // namespace ranchshim::shim
