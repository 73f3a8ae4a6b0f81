#include "tenants/distro/adoption.h"

#include "sys/files.h"
#include "tenants/distro/start_findings.h"
#include "tenants/distro/volume.h"
#include "tenants/places.h"

namespace ranchshim::tenants {
namespace {

std::optional<std::string> user_node_ip(const TenantView& tenant) {
  const DistroSettings::Value* const chosen = tenant.settings.last("node-ip");
  return chosen != nullptr && !chosen->text.empty()
             ? std::optional(chosen->text.substr(0, chosen->text.find(',')))
             : std::nullopt;
}

// In a database elsewhere, or with the server that it joins.
bool has_data_elsewhere(const TenantView& tenant) {
  return tenant.role() == Role::agent || tenant.datastore_endpoint() || tenant.server();
}

// The one of storage.mounts that holds the datastore's place, which the survey does not look into.
const Volume* mount_on_datastore(const TenantView& tenant, const EtcdRules& rules) {
  const auto found = std::ranges::find_if(tenant.mounts.volumes, [&](const Volume& volume) {
    return sys::is_within(rules.places.front(), volume.target);
  });
  return found != tenant.mounts.volumes.end() ? &*found : nullptr;
}

bool mount_has_data(const TenantView& tenant, const EtcdRules& rules) {
  const auto outside = [&](const sys::Path& path) {
    return map_path(tenant.mounts, path).outside.value_or("");
  };
  const sys::Path& etcd = rules.places.front();
  return sys::link_target(outside(etcd)) || sys::stat_path(outside(etcd / "member")) ||
         sys::stat_path(outside(tenant.places().sqlite_file()));
}

// `any` is the cluster in the data directory, of whichever profile.
std::optional<Finding> judge_empty_start(const TenantView& tenant, const EtcdRules& rules,
                                         const Datastore& datastore, const Datastore& any) {
  if (!any.holds_cluster()) {
    return std::nullopt;
  }
  const sys::Path& data = any.etcd ? *any.etcd : any.sqlite.value();
  if (const Volume* const mount = mount_on_datastore(tenant, rules)) {
    // An entrypoint makes its link on the mount too.
    const bool is_linked = rules.places.size() > 1 && !datastore.etcd_is_missed &&
                           !sys::is_within(sys::rebase(data, any.volume, data_mount_point), mount->target);
    if (is_linked || mount_has_data(tenant, rules)) {
      return std::nullopt;
    }
    return Finding{
        fmt::format("{} would start empty in {}, beside the cluster in {}", rules.program, mount->source,
                    data),
        fmt::format("take the mount on {} out of storage.mounts, or move the cluster onto it", mount->target),
        true, "storage.mounts"};
  }
  if (datastore.holds_cluster() || !rules.is_embedded) {
    return std::nullopt;
  }
  return Finding{fmt::format("{} would start empty in {}, beside the cluster in {}", rules.program,
                             tenant.places().cluster_dir, data),
                 "use the command and the data-dir that wrote that cluster; to start empty, choose another "
                 "storage.data_dir",
                 true, "storage.data_dir"};
}

std::vector<Finding> judge_cluster(const TenantView& tenant, const EtcdRules& rules, Datastore datastore,
                                   const Datastore& any) {
  const bool is_first = !tenant.record;
  std::vector<Finding> findings;
  const auto address =
      tenant.claims.address ? std::optional(to_string(*tenant.claims.address)) : std::nullopt;
  const auto node_ip = user_node_ip(tenant);
  // No refusal: the tenant may add that address itself, as a VPN does.
  if (node_ip && node_ip != address) {
    findings.push_back({fmt::format("node-ip is {} in {}, which is not the tenant's address", *node_ip,
                                    tenant.settings.last("node-ip")->source),
                        "remove that setting, or set network.address to it"});
  }

  if (auto finding =
          has_data_elsewhere(tenant) ? std::nullopt : judge_empty_start(tenant, rules, datastore, any)) {
    findings.push_back(std::move(*finding));
  }
  if (has_data_elsewhere(tenant) || mount_on_datastore(tenant, rules) != nullptr) {
    datastore.etcd_is_missed = false;
  }
  const NextStart start{
      .is_first = is_first,
      .address = node_ip ? node_ip : address,
      .resets = tenant.settings.is_on("cluster-reset"),
      .clears_reset_flag =
          sys::stat_path(tenant.mounts.data_dir / state_folder / resetting_mark).has_value()};
  std::ranges::move(judge_start(tenant.places(), rules, datastore, start), std::back_inserter(findings));
  return findings;
}

}  // namespace

EtcdRules rules_of(const TenantView& tenant) {
  return etcd_rules(tenant.places(), tenant.workload.environment, tenant.workload.command);
}

DataSurvey survey_data(const TenantView& tenant) {
  const EtcdRules rules = rules_of(tenant);
  DataSurvey survey{read_datastore(tenant.places(), rules, tenant.mounts.data_dir)};
  const bool looks_further =
      !survey.datastore.holds_cluster() && (!tenant.record || tenant.profile->is_kubernetes());
  const Datastore any = looks_further ? datastore_in(tenant.mounts.data_dir) : survey.datastore;
  survey.adopted = tenant.record ? tenant.record->adopted : any.holds_cluster();
  if (tenant.profile->is_kubernetes()) {
    survey.findings = judge_cluster(tenant, rules, survey.datastore, any);
  }
  return survey;
}

bool resets_etcd(const TenantView& tenant) {
  return rules_of(tenant).resets_at_every_start || tenant.settings.is_on("cluster-reset");
}

std::optional<Finding> manual_etcd_move(const TenantView& tenant, netns::Address address,
                                        const std::optional<Version>& k3s_version) {
  // No released Rancher that resets has a k3s this old.
  const bool may_be_old =
      k3s_version ? *k3s_version < first_k3s_that_moves_etcd : !tenant.profile->resets_etcd;
  // A restore from a snapshot makes its member anew.
  if (!resets_etcd(tenant) || !may_be_old || tenant.settings.has("cluster-reset-restore-path")) {
    return std::nullopt;
  }
  return explain_manual_move(tenant.places(),
                             read_datastore(tenant.places(), rules_of(tenant), tenant.mounts.data_dir),
                             tenant.name, user_node_ip(tenant).value_or(to_string(address)));
}

}  // namespace ranchshim::tenants
