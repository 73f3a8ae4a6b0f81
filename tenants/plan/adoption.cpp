#include "tenants/plan/adoption.h"

#include "sys/files.h"
#include "tenants/places.h"
#include "tenants/storage/vetting.h"

namespace ranchshim::tenants {
namespace {

Datastore look_for(const Profile& profile, const sys::Path& data_dir) {
  try {
    const auto volume = sys::Dir::open_if_exists(data_dir);
    return volume ? find_datastore(profile, *volume) : Datastore{};
  } catch (const sys::Error&) {
    // A launch fails on its own, with the reason; `check` and `status` go on without.
    return {};
  }
}

}  // namespace

std::optional<sys::Error> survey_data(Plan& plan, const std::optional<Identity>& recorded) {
  plan.datastore = look_for(plan.places(), plan.mounts.data_dir);
  plan.adopted = recorded
                     ? recorded->adopted
                     : plan.datastore.holds_cluster() || datastore_in(plan.mounts.data_dir).holds_cluster();
  if (!plan.profile->is_kubernetes()) {
    return std::nullopt;
  }

  NextStart start{.is_first = !recorded, .resets = plan.kubernetes.settings.is_on("cluster-reset")};
  if (const Settings::Value* own = plan.kubernetes.settings.last("node-ip")) {
    start.address = own->text.substr(0, own->text.find(','));
    // No refusal: the tenant may add that address itself, as a VPN does.
    if (!plan.claims.address || to_string(*plan.claims.address) != start.address) {
      plan.notices.push_back(
          {fmt::format("node-ip is {} in {}, which is not the tenant's address", *start.address, own->source),
           "remove that setting, or set network.address to it"});
    }
  } else if (plan.claims.address) {
    start.address = to_string(*plan.claims.address);
  }
  std::optional<sys::Error> refusal;
  for (const Finding& finding : judge_start(*plan.profile, plan.datastore, start)) {
    if (finding.refuses) {
      refusal = sys::Error(finding.message, finding.hint);
    } else {
      plan.notices.push_back({finding.message, finding.hint});
    }
  }
  return refusal;
}

void require_no_data_elsewhere(const Plan& plan, const Surroundings& here) {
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
  if (here.in_container && !here.one_of_many && !plan.mounts.in_place && !holds_a_tenant(data_mount_point) &&
      datastore_in(data_mount_point).holds_cluster()) {
    throw sys::Error(
        fmt::format("it would start empty in {}, while {} holds a cluster", data_dir, data_mount_point),
        fmt::format(R"(to adopt that, set storage.data_dir = "{}"; to start empty, set it to "{}")",
                    data_mount_point, data_dir));
  }
}

bool clear_interrupted_reset(const Plan& plan, const sys::Dir& data_dir) {
  if (!plan.profile->resets_etcd || plan.datastore.reset_flag) {
    return false;
  }
  const auto flag = find_datastore(plan.places(), data_dir).reset_flag;
  if (flag) {
    data_dir.subdir(flag->parent_path().lexically_relative(data_dir.path())).remove_tree(flag->filename());
  }
  return flag.has_value();
}

Datastore datastore_in(const sys::Path& data_dir) {
  for (const Profile& profile : possible_profiles(peek_identity(data_dir))) {
    if (Datastore found = look_for(profile, data_dir); found.holds_cluster()) {
      return found;
    }
  }
  return {};
}

}  // namespace ranchshim::tenants
