#include "shim/launcher/held_reservation.h"

#include "netns/kernel/host.h"
#include "shim/launcher/http_server.h"
#include "shim/runtime/log.h"
#include "sys/files.h"
#include "sys/machine.h"
#include "sys/process.h"
#include "tenants/distro/volume.h"
#include "tenants/places.h"
#include "tenants/state/locations.h"
#include "tenants/state/prior_entries.h"
#include "tenants/state/state_volume.h"
#include "tenants/state/vetting.h"

namespace ranchshim::shim {
namespace {

netns::Claims claim_network(const tenants::Reservation& wanted, const tenants::Neighbours& neighbours) {
  netns::ClaimRequest request = wanted.claims;
  request.neighbours = neighbours;
  // Reading every neighbour's record is only worth it where something is to be picked. `up` reads them
  // once for all its launchers.
  if (request.neighbours.empty() && request.picks()) {
    for (const tenants::Status& tenant : tenants::tenants_around({wanted.storage.data_dir})) {
      if (tenant.data_dir != wanted.storage.data_dir) {
        request.neighbours.push_back(tenants::as_neighbour(tenant.address, tenant.range, tenant.ports));
      }
    }
  }
  return netns::Claims(request);
}

tenants::Identity identity_of(const tenants::Reservation& wanted, const netns::Claims& claims,
                              const IdClaim& ids) {
  return {.name = wanted.name,
          .address = claims.address(),
          .hostname = wanted.hostname,
          .machine_id = wanted.record ? wanted.record->machine_id : tenants::new_machine_id(),
          .range = claims.range(),
          .ports = claims.publications(),
          .profile = std::string(wanted.profile->name),
          .adopted = wanted.cluster.adopted,
          .volumes = wanted.cluster.volumes,
          .cluster_dir = wanted.cluster.cluster_dir,
          .ids = ids.range(),
          .external_datastore = wanted.cluster.external_datastore};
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

HeldReservation::HeldReservation(const tenants::Config& config, const tenants::Reservation& wanted,
                                 const tenants::Neighbours& neighbours,
                                 std::optional<tenants::DataDir> data_dir, cgroups::Home home)
    : home_(std::move(home)),
      original_file_limit_(sys::raise_file_limit()),
      data_dir_(std::move(data_dir)),
      entry_(wanted.name),
      health_socket_(config.health.listen ? listen_on(*config.health.listen) : sys::Fd()),
      claims_(claim_network(wanted, neighbours)),
      ids_(wanted, config.security.user_namespace),
      granted_(wanted.granted(identity_of(wanted, claims_, ids_))) {
  netns::require_forwarding();
  home_.prepare();
  if (granted_.storage.state_volume) {
    put_state_on(*granted_.storage.state_volume);
  }
  if (!data_dir_) {
    make_data_dir();
  }
  make_default_data_parent();
  if (!config.profile) {
    log::info("using the profile {}, going by the command", granted_.profile->name);
  }
  for (const tenants::Finding& notice : granted_.notices) {
    log::write(log::Level::warn, notice.message, notice.hint);
  }
  if (!granted_.record) {
    note_first_start();
  }
  // First, since the record is what makes the next start a later one.
  data_dir_->save(granted_.storage.volume_choices);
  save_record(config);
  if (!sys::in_container()) {
    note_location();
  }
}

void HeldReservation::note_first_start() const {
  const sys::Dir& root = data_dir_->root();
  const bool has_cluster = tenants::datastore_in(root.path()).holds_cluster();
  log::info("first start: {} holds no tenant yet, so this one {}", root.path(),
            has_cluster ? "takes over the cluster there" : "is new");
  if (const std::vector<std::string> foreign = tenants::foreign_entries(root);
      !has_cluster && !foreign.empty()) {
    tenants::save_prior_entries(data_dir_->state_dir(), root.list());
    log::write(log::Level::warn,
               fmt::format("{} already holds {}{}, and no cluster; the tenant can change all that is there",
                           root.path(), foreign.front(),
                           foreign.size() > 1 ? fmt::format(" and {} more", foreign.size() - 1) : ""),
               "if that is the wrong directory, stop the tenant; ranchshim remove will leave those files");
  }
}

void HeldReservation::note_location() const try {
  const sys::Path& data_dir = granted_.storage.data_dir;
  const sys::Path parent = sys::real_path(tenants::default_data_parent);
  const auto above = sys::stat_path(parent);
  const auto& last = granted_.record;
  if (last && last->name != granted_.name && tenants::noted_location(last->name) == data_dir) {
    tenants::forget_location(last->name);
  }
  if (data_dir == parent / granted_.name && above &&
      above->st_dev == data_dir_->root().stat(".").value().st_dev) {
    tenants::forget_location(granted_.name);
  } else {
    tenants::note_location(granted_.name, data_dir);
  }
} catch (const sys::Error& error) {
  if (error.code() != EROFS) {
    log::warn(error.with_hint("should its volume be missing one day, this tenant will start empty"));
  }
}

void HeldReservation::put_state_on(const sys::Path& volume) {
  if (tenants::is_state_bound(volume)) {
    return;
  }
  const bool has_state = tenants::holds_a_tenant(granted_.storage.data_dir);
  if (has_state) {
    log::info("copying {} to the volume {}, so that it outlasts this container",
              data_dir_->state_dir().path(), volume);
    tenants::copy_state(data_dir_->state_dir(), volume);
  }
  tenants::bind_state(volume);
  data_dir_ = has_state ? tenants::DataDir::lock_existing(granted_.storage.data_dir) : std::nullopt;
}

void HeldReservation::make_data_dir() {
  data_dir_ = tenants::DataDir::create(granted_.storage.data_dir);
  if (tenants::read_identity(granted_.storage.data_dir)) {
    throw sys::Error(fmt::format("another launcher has just set up {}", granted_.storage.data_dir),
                     "start again, or give this tenant another storage.data_dir")
        .about("storage.data_dir");
  }
}

void HeldReservation::save_record(const tenants::Config& config) const {
  tenants::Identity record = identity();
  const std::optional<tenants::Identity>& last = granted_.record;
  // A tenant of `up` that is run once by hand has no range meanwhile, but must get its ports back.
  if (last && last->range && !record.range && config.network.range_choice == tenants::RangeChoice::unset) {
    record.range = last->range;
    record.ports = last->ports;
  }
  data_dir_->save(record);
}

}  // namespace ranchshim::shim
