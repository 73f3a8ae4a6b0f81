#include "tenants/spec/external_datastore.h"

#include "sys/files.h"
#include "tenants/places.h"
#include "tenants/spec/adoption.h"

namespace ranchshim::tenants {
namespace {

bool has_run_a_server(const sys::Path& data_dir, const Identity& identity) {
  const sys::Path tls =
      profile_named(identity.profile).moved_to(identity.cluster_dir).cluster_dir / "server/tls";
  return sys::stat_path(sys::is_within(tls, data_mount_point) ? sys::rebase(tls, data_mount_point, data_dir)
                                                              : data_dir / private_directory(tls).source)
      .has_value();
}

}  // namespace

bool names_external_datastore(const Plan& plan) {
  if (!plan.profile->is_kubernetes()) {
    return false;
  }
  const DistroSettings& settings = plan.kubernetes.settings;
  const DistroSettings::Value* const endpoint = settings.last("datastore-endpoint");
  const auto variable = plan.workload.environment.find(
      plan.profile->distribution == "rke2" ? "RKE2_DATASTORE_ENDPOINT" : "K3S_DATASTORE_ENDPOINT");
  const bool has_endpoint = endpoint != nullptr
                                ? !endpoint->text.empty()
                                : variable != plan.workload.environment.end() && !variable->second.empty();
  return has_endpoint || settings.is_on("disable-etcd") ||
         settings.flag("kube-apiserver-arg", "etcd-servers");
}

bool has_external_datastore(const sys::Path& data_dir, const Identity& identity) {
  if (!profile_named(identity.profile).is_kubernetes()) {
    return false;
  }
  // k3s prefers etcd data that it finds to any endpoint. An SQLite file may be left from before one was set.
  const Datastore local = datastore_in(data_dir);
  return !local.etcd &&
         (identity.external_datastore || (!local.sqlite && has_run_a_server(data_dir, identity)));
}

}  // namespace ranchshim::tenants
