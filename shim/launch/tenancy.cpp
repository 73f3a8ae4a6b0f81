#include "shim/launch/tenancy.h"

#include "shim/health/endpoint.h"
#include "shim/output/log.h"
#include "shim/state/registry.h"
#include "tenants/places.h"
#include "tenants/plan/adoption.h"
#include "tenants/storage/vetting.h"

namespace ranchshim::shim {
namespace {

std::optional<tenants::Identity> recall(tenants::Plan& plan,
                                        const std::optional<tenants::DataDir>& data_dir) {
  if (data_dir) {
    data_dir->require_whole();
  }
  auto recorded = tenants::read_identity(plan.mounts.data_dir);
  if (recorded) {
    tenants::keep_identity(plan, *recorded);
  }
  tenants::require_no_foreign_user(plan.mounts.data_dir);
  if (const auto refusal = tenants::survey_data(plan, recorded)) {
    throw sys::Error(*refusal);
  }
  return recorded;
}

std::vector<netns::ClaimRequest::Neighbour> neighbours_of(const tenants::MountPlan& mounts) {
  std::vector<Status> tenants = all_tenants();
  if (const sys::Path parent = mounts.data_dir.parent_path();
      !mounts.in_place && parent != tenants::default_data_parent) {
    for (const auto& [data_dir, identity] : tenants::tenants_stored_in(parent)) {
      tenants.push_back(Status::of(identity, data_dir));
    }
  }
  std::vector<netns::ClaimRequest::Neighbour> neighbours;
  for (const Status& tenant : tenants) {
    if (tenant.data_dir != mounts.data_dir) {
      neighbours.push_back({tenant.name, tenant.address, tenant.range, {}});
      for (const netns::Publication& port : tenant.ports) {
        neighbours.back().ports.push_back(port.host_port.value());
      }
    }
  }
  return neighbours;
}

netns::Claims claim_network(const tenants::Plan& plan) {
  netns::ClaimRequest request = plan.claims;
  // Reading every neighbour's record is only worth it where something is to be picked. `up` reads them
  // once for all its launchers.
  if (request.neighbours.empty() && request.picks()) {
    request.neighbours = neighbours_of(plan.mounts);
  }
  return netns::Claims(request);
}

}  // namespace

rlimit raise_file_limit() {
  rlimit original{};
  sys::check(::getrlimit(RLIMIT_NOFILE, &original), "read the limit on open files");
  const rlimit raised{original.rlim_max, original.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &raised);
  return original;
}

Tenancy::Tenancy(tenants::Plan plan, cgroups::Home home)
    : plan_(std::move(plan)),
      home_(std::move(home)),
      original_file_limit_(raise_file_limit()),
      data_dir_(tenants::DataDir::lock_existing(plan_.mounts.data_dir)),
      recorded_(recall(plan_, data_dir_)),
      entry_(plan_.name),
      health_socket_(plan_.config.health.listen ? listen_on(*plan_.config.health.listen) : sys::Fd()),
      claims_(claim_network(plan_)),
      ids_(plan_, recorded_),
      identity_{.name = plan_.name,
                .address = claims_.address(),
                .hostname = plan_.hostname,
                .machine_id = recorded_ ? recorded_->machine_id : tenants::new_machine_id(),
                .range = claims_.range(),
                .ports = claims_.publications(),
                .profile = std::string(plan_.profile->name),
                .adopted = plan_.adopted,
                .cluster_dir = plan_.kubernetes.cluster_dir,
                .ids = ids_.range()} {
  netns::require_forwarding();
  home_.prepare();
  if (!data_dir_) {
    data_dir_ = tenants::DataDir::create(plan_.mounts.data_dir);
    if (tenants::read_identity(plan_.mounts.data_dir)) {
      throw sys::Error(fmt::format("another launcher has just set up {}", plan_.mounts.data_dir),
                       "start again, or give this tenant another storage.data_dir");
    }
  }
  if (plan_.config.profile == nullptr) {
    log::info("using the profile {}, going by the command", plan_.profile->name);
  }
  for (const tenants::Notice& notice : plan_.notices) {
    log::write(log::Level::warn, notice.message, notice.hint);
  }
  tenants::Identity record = identity_;
  for (const tenants::Volume& volume : plan_.config.storage.mounts) {
    record.volumes.push_back(volume.target);
  }
  // A tenant of `up` that is run once by hand has no range meanwhile, but must get its ports back.
  if (recorded_ && recorded_->range && !record.range &&
      plan_.config.network.range_choice == tenants::RangeChoice::unset) {
    record.range = recorded_->range;
    record.ports = recorded_->ports;
  }
  data_dir_->save(record);
}

}  // namespace ranchshim::shim
