#include "shim/cli/reports/profile_report.h"

#include "tenants/distro/secrets.h"
#include "tenants/state/json.h"

namespace ranchshim::shim {

using tenants::Json;

namespace {

Json files_of(const tenants::ClusterSpec& cluster) {
  Json files = Json::object();
  for (const tenants::SettingsFile& file : cluster.settings_files) {
    Json& content = files[(cluster.places.settings_directory / file.path).native()];
    for (const auto& [key, value] : file.settings) {
      content[key] = tenants::is_secret_name(key)
                         ? Json(tenants::hidden_value)
                         : std::visit([](const auto& held) { return Json(held); }, value);
    }
  }
  return files;
}

}  // namespace

Json kubernetes_report(const tenants::DryRun& tenant) {
  if (!tenant.spec.cluster) {
    return nullptr;
  }
  const tenants::ClusterSpec& cluster = *tenant.spec.cluster;
  const tenants::Profile& profile = cluster.places;
  const tenants::ClusterFacts& found = tenant.reservation.cluster;
  Json user_files = Json::array();
  for (const tenants::UserFile& file : cluster.user_files) {
    user_files.push_back({{"target", file.target}, {"source", file.source}});
  }
  return {{"version", cluster.record ? Json(to_string(cluster.record->version)) : Json()},
          {"adopted", found.adopted},
          {"etcd_dir", tenants::or_null(found.datastore.etcd)},
          {"sqlite_file", tenants::or_null(found.datastore.sqlite)},
          {"removed_env", profile.removed_environment},
          {"kubeconfig", profile.kubeconfig},
          {"log_files", profile.log_files},
          {"certificate_places", profile.certificate_places},
          {"own_files", user_files},
          {"settings", files_of(cluster)},
          {"set_at_first_start", cluster.pending},
          {"settings_as_flags", cluster.has_settings_as_flags},
          {"overridden", cluster.overridden}};
}

}  // namespace ranchshim::shim
