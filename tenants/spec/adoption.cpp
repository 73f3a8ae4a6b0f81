#include "tenants/spec/adoption.h"

#include "sys/files.h"
#include "tenants/distro/start_findings.h"
#include "tenants/places.h"
#include "tenants/spec/container_volumes.h"
#include "tenants/spec/node_name.h"
#include "tenants/spec/node_ports.h"
#include "tenants/state/vetting.h"

namespace ranchshim::tenants {
namespace {

Datastore look_for(const Profile& profile, const EtcdRules& rules, const sys::Path& data_dir) {
  try {
    const auto volume = sys::Dir::open_if_exists(data_dir);
    return volume ? find_datastore(profile, rules, *volume) : Datastore{};
  } catch (const sys::Error&) {
    // A launch fails on its own, with the reason; `check` and `status` go on without.
    return {};
  }
}

EtcdRules rules_of(const Plan& plan) {
  return etcd_rules(plan.places(), plan.workload.environment, plan.workload.command);
}

std::optional<std::string> user_node_ip(const Plan& plan) {
  const DistroSettings::Value* const chosen = plan.kubernetes.settings.last("node-ip");
  return chosen != nullptr && !chosen->text.empty()
             ? std::optional(chosen->text.substr(0, chosen->text.find(',')))
             : std::nullopt;
}

// In a database elsewhere, or with the server that it joins.
bool has_data_elsewhere(const Plan& plan) {
  const DistroSettings& settings = plan.kubernetes.settings;
  const Environment& environment = plan.workload.environment;
  return role_of(*plan.profile, plan.workload.command) == Role::agent || settings.has("datastore-endpoint") ||
         settings.has("server") || environment.contains("K3S_DATASTORE_ENDPOINT") ||
         environment.contains("K3S_URL");
}

// The one of storage.mounts that holds the datastore's place, which the survey does not look into.
const Volume* mount_on_datastore(const Plan& plan, const EtcdRules& rules) {
  const auto found = std::ranges::find_if(plan.mounts.volumes, [&](const Volume& volume) {
    return sys::is_within(rules.places.front(), volume.target);
  });
  return found != plan.mounts.volumes.end() ? &*found : nullptr;
}

bool mount_has_data(const Plan& plan, const EtcdRules& rules) {
  const auto outside = [&](const sys::Path& path) {
    return map_path(plan.mounts, path).outside.value_or("");
  };
  const sys::Path& etcd = rules.places.front();
  return sys::link_target(outside(etcd)) || sys::stat_path(outside(etcd / "member")) ||
         sys::stat_path(outside(plan.places().sqlite_file()));
}

// `any` is the cluster in the data directory, of whichever profile.
std::optional<Finding> judge_empty_start(const Plan& plan, const EtcdRules& rules, const Datastore& any) {
  if (!any.holds_cluster()) {
    return std::nullopt;
  }
  const sys::Path& data = any.etcd ? *any.etcd : any.sqlite.value();
  if (const Volume* const mount = mount_on_datastore(plan, rules)) {
    // An entrypoint makes its link on the mount too.
    const bool is_linked = rules.places.size() > 1 && !plan.datastore.etcd_is_missed &&
                           !sys::is_within(sys::rebase(data, any.volume, data_mount_point), mount->target);
    if (is_linked || mount_has_data(plan, rules)) {
      return std::nullopt;
    }
    return Finding{
        fmt::format("{} would start empty in {}, beside the cluster in {}", rules.program, mount->source,
                    data),
        fmt::format("take the mount on {} out of storage.mounts, or move the cluster onto it", mount->target),
        true};
  }
  if (plan.datastore.holds_cluster() || !rules.is_embedded) {
    return std::nullopt;
  }
  return Finding{fmt::format("{} would start empty in {}, beside the cluster in {}", rules.program,
                             plan.places().cluster_dir, data),
                 "use the command and the data-dir that wrote that cluster; to start empty, choose another "
                 "storage.data_dir",
                 true};
}

std::vector<Finding> judge_cluster(Plan& plan, const EtcdRules& rules, const Datastore& any, bool is_first) {
  std::vector<Finding> findings = keep_node(plan, is_first);
  const auto address = plan.claims.address ? std::optional(to_string(*plan.claims.address)) : std::nullopt;
  const auto node_ip = user_node_ip(plan);
  // No refusal: the tenant may add that address itself, as a VPN does.
  if (node_ip && node_ip != address) {
    findings.push_back({fmt::format("node-ip is {} in {}, which is not the tenant's address", *node_ip,
                                    plan.kubernetes.settings.last("node-ip")->source),
                        "remove that setting, or set network.address to it"});
  }
  if (auto finding = judge_node_ports(plan, is_first)) {
    findings.push_back(std::move(*finding));
  }
  if (auto finding = has_data_elsewhere(plan) ? std::nullopt : judge_empty_start(plan, rules, any)) {
    findings.push_back(std::move(*finding));
  }
  if (has_data_elsewhere(plan) || mount_on_datastore(plan, rules) != nullptr) {
    plan.datastore.etcd_is_missed = false;
  }
  const NextStart start{
      .is_first = is_first,
      .address = node_ip ? node_ip : address,
      .resets = plan.kubernetes.settings.is_on("cluster-reset"),
      .clears_reset_flag = sys::stat_path(plan.mounts.data_dir / state_folder / resetting_mark).has_value()};
  std::ranges::move(judge_start(plan.places(), rules, plan.datastore, start), std::back_inserter(findings));
  return findings;
}

}  // namespace

std::optional<sys::Error> survey_data(Plan& plan, const std::optional<Identity>& recorded) {
  const EtcdRules rules = rules_of(plan);
  plan.datastore = look_for(plan.places(), rules, plan.mounts.data_dir);
  const bool looks_further = !plan.datastore.holds_cluster() && (!recorded || plan.profile->is_kubernetes());
  const Datastore any = looks_further ? datastore_in(plan.mounts.data_dir) : plan.datastore;
  plan.adopted = recorded ? recorded->adopted : any.holds_cluster();

  std::vector<Finding> findings = explain_volume_choices(plan.mounts);
  if (plan.profile->is_kubernetes()) {
    std::ranges::move(judge_cluster(plan, rules, any, !recorded), std::back_inserter(findings));
  }
  std::optional<sys::Error> refusal;
  for (const Finding& finding : findings) {
    if (finding.refuses) {
      refusal = sys::Error(finding.message, finding.hint);
    } else {
      plan.notices.push_back({finding.message, finding.hint});
    }
  }
  return refusal;
}

void require_no_data_elsewhere(const Plan& plan, const Host& host) {
  const sys::Path& data_dir = plan.mounts.data_dir;
  if (plan.config.storage.data_dir || holds_a_tenant(data_dir)) {
    return;
  }
  for (const sys::Path& other : {sys::Path(data_mount_point), sys::Path(default_data_parent) / plan.name}) {
    if (const auto identity = peek_identity(other); identity && identity->name == plan.name) {
      throw sys::Error(fmt::format("it would start empty in {}, while its data is in {}", data_dir, other),
                       fmt::format("set storage.data_dir = \"{}\"", other));
    }
  }
  // On a host, a cluster there is the host's own.
  if (host.in_container && !host.one_of_many && !plan.mounts.in_place && !holds_a_tenant(data_mount_point) &&
      datastore_in(data_mount_point).holds_cluster()) {
    throw sys::Error(
        fmt::format("it would start empty in {}, while {} holds a cluster", data_dir, data_mount_point),
        fmt::format(R"(to adopt that, set storage.data_dir = "{}"; to start empty, set it to "{}")",
                    data_mount_point, data_dir));
  }
}

Datastore datastore_in(const sys::Path& data_dir) {
  for (const Profile& profile : possible_profiles(peek_identity(data_dir))) {
    if (Datastore found = look_for(profile, etcd_rules(profile), data_dir); found.holds_cluster()) {
      return found;
    }
  }
  return {};
}

bool resets_etcd(const Plan& plan) {
  return plan.profile->is_kubernetes() &&
         (rules_of(plan).resets_at_every_start || plan.kubernetes.settings.is_on("cluster-reset"));
}

std::optional<sys::Path> find_reset_flag(const Plan& plan) {
  return look_for(plan.places(), rules_of(plan), plan.mounts.data_dir).reset_flag;
}

std::optional<Finding> manual_etcd_move(const Plan& plan, netns::Address address,
                                        const std::optional<Version>& k3s_version) {
  // No released Rancher that resets has a k3s this old.
  const bool may_be_old = k3s_version ? *k3s_version < first_k3s_that_moves_etcd : !plan.profile->resets_etcd;
  // A restore from a snapshot makes its member anew.
  if (!resets_etcd(plan) || !may_be_old || plan.kubernetes.settings.has("cluster-reset-restore-path")) {
    return std::nullopt;
  }
  return explain_manual_move(plan.places(), look_for(plan.places(), rules_of(plan), plan.mounts.data_dir),
                             plan.name, user_node_ip(plan).value_or(to_string(address)));
}

}  // namespace ranchshim::tenants
