#include "shim/launcher/held_reservation.h"

#include "netns/kernel/host.h"
#include "shim/launcher/http_server.h"
#include "shim/runtime/log.h"
#include "sys/files.h"
#include "sys/process.h"
#include "tenants/places.h"
#include "tenants/spec/external_datastore.h"
#include "tenants/spec/neighbours.h"
#include "tenants/state/state_volume.h"
#include "tenants/state/vetting.h"

namespace ranchshim::shim {
namespace {

netns::Claims claim_network(const tenants::Plan& plan) {
  netns::ClaimRequest request = plan.claims;
  // Reading every neighbour's record is only worth it where something is to be picked. `up` reads them
  // once for all its launchers.
  if (request.neighbours.empty() && request.picks()) {
    for (const tenants::Status& tenant : tenants::tenants_around({plan.mounts.data_dir})) {
      if (tenant.data_dir != plan.mounts.data_dir) {
        request.neighbours.push_back(tenants::as_neighbour(tenant.address, tenant.range, tenant.ports));
      }
    }
  }
  return netns::Claims(request);
}

// Only a folder that exists can be hidden from the tenant, and later neighbours will keep their data in this
// one.
void make_default_data_parent() {
  try {
    sys::make_directories(tenants::default_data_parent, 0755);
  } catch (const sys::Error& error) {
    if (error.code() != EROFS) {
      log::warn(error.with_hint("this tenant will see the data of any that is put there while it runs"));
    }
  }
}

}  // namespace

HeldReservation::HeldReservation(tenants::Plan plan, LockedState stored, cgroups::Home home)
    : plan_(std::move(plan)),
      home_(std::move(home)),
      original_file_limit_(sys::raise_file_limit()),
      data_dir_(std::move(stored.data_dir)),
      entry_(plan_.name),
      health_socket_(plan_.config.health.listen ? listen_on(*plan_.config.health.listen) : sys::Fd()),
      claims_(claim_network(plan_)),
      ids_(plan_, stored.record),
      identity_{.name = plan_.name,
                .address = claims_.address(),
                .hostname = plan_.hostname,
                .machine_id = stored.record ? stored.record->machine_id : tenants::new_machine_id(),
                .range = claims_.range(),
                .ports = claims_.publications(),
                .profile = std::string(plan_.profile->name),
                .adopted = plan_.adopted,
                .cluster_dir = plan_.kubernetes.cluster_dir,
                .ids = ids_.range()} {
  netns::require_forwarding();
  home_.prepare();
  if (plan_.mounts.state_volume) {
    put_state_on(*plan_.mounts.state_volume);
  }
  if (!data_dir_) {
    make_data_dir();
  }
  make_default_data_parent();
  if (plan_.config.profile == nullptr) {
    log::info("using the profile {}, going by the command", plan_.profile->name);
  }
  for (const tenants::Notice& notice : plan_.notices) {
    log::write(log::Level::warn, notice.message, notice.hint);
  }
  // First, since the record is what makes the next start a later one.
  data_dir_->save(plan_.mounts.volume_choices);
  save_record(stored.record);
}

void HeldReservation::put_state_on(const sys::Path& volume) {
  if (tenants::is_state_bound(volume)) {
    return;
  }
  const bool has_state = tenants::holds_a_tenant(plan_.mounts.data_dir);
  if (has_state) {
    log::info("copying {} to the volume {}, so that it outlasts this container",
              data_dir_->state_dir().path(), volume);
    tenants::copy_state(data_dir_->state_dir(), volume);
  }
  tenants::bind_state(volume);
  data_dir_ = has_state ? tenants::DataDir::lock_existing(plan_.mounts.data_dir) : std::nullopt;
}

void HeldReservation::make_data_dir() {
  data_dir_ = tenants::DataDir::create(plan_.mounts.data_dir);
  if (tenants::read_identity(plan_.mounts.data_dir)) {
    throw sys::Error(fmt::format("another launcher has just set up {}", plan_.mounts.data_dir),
                     "start again, or give this tenant another storage.data_dir");
  }
}

void HeldReservation::save_record(const std::optional<tenants::Identity>& last) const {
  tenants::Identity record = identity_;
  record.external_datastore = tenants::names_external_datastore(plan_);
  // A data-dir of the user's may also lie on a volume that was carried in.
  for (const tenants::Volume& volume :
       record.cluster_dir ? plan_.mounts.volumes : plan_.config.storage.mounts) {
    record.volumes.push_back(volume.target);
  }
  // A tenant of `up` that is run once by hand has no range meanwhile, but must get its ports back.
  if (last && last->range && !record.range &&
      plan_.config.network.range_choice == tenants::RangeChoice::unset) {
    record.range = last->range;
    record.ports = last->ports;
  }
  data_dir_->save(record);
}

}  // namespace ranchshim::shim
