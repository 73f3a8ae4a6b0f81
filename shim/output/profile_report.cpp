#include "shim/output/profile_report.h"

#include "cgroups/home.h"
#include "shim/output/json.h"
#include "tenants/plan/ports.h"
#include "tenants/plan/settings.h"

namespace ranchshim::shim {
namespace {

bool is_secret(std::string_view key) {
  // The endpoint of an SQL datastore holds its password.
  return std::ranges::any_of(std::array{"token", "secret", "-key", "vpn-auth", "datastore-endpoint"},
                             [&](std::string_view ending) { return key.ends_with(ending); });
}

cgroups::Ceiling ceiling_here(const cgroups::Limits& limits) {
  try {
    const cgroups::Home home = cgroups::Home::find(sys::read_mountinfo());
    return home.ceiling(home.effective(limits));
  } catch (const sys::Error&) {
    // Files are also checked where there are no cgroups.
    return {limits.memory, limits.cpu};
  }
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
  const auto generated = tenants::foreseen_settings(plan, ceiling_here(plan.config.resources));
  Json own_files = Json::array();
  for (const tenants::OwnFile& file : plan.kubernetes.own_files) {
    own_files.push_back({{"target", file.target}, {"source", file.source}});
  }
  return {{"adopted", plan.adopted},
          {"etcd_dir", or_null(plan.datastore.etcd)},
          {"sqlite_file", or_null(plan.datastore.sqlite)},
          {"removed_env", profile.removed_environment},
          {"kubeconfig", profile.kubeconfig},
          {"log_files", profile.log_files},
          {"certificate_places", profile.certificate_places},
          {"own_files", own_files},
          {"settings", files_of(profile, generated)},
          {"set_at_first_start", pending_of(plan)},
          {"overridden", generated.overridden}};
}

}  // namespace ranchshim::shim
