#include "shim/launcher/preflight.h"

#include "shim/doctor/doctor.h"
#include "sys/block_device.h"
#include "tenants/distro/volume.h"
#include "tenants/rootfs/workload.h"
#include "tenants/state/disk_quota.h"
#include "tenants/state/vetting.h"

namespace ranchshim::shim {

void require_enforceable_disk_limits(const tenants::Config& config, const sys::Path& data_dir) {
  if (config.disk_limit) {
    tenants::require_enforceable_quota(data_dir, config.security.user_namespace);
  }
  if (config.resources.io_max && !sys::disk_holding(data_dir)) {
    throw sys::Error(
        fmt::format("cannot apply resources.io_max: {} is not on one disk of this machine", data_dir),
        "put storage.data_dir on ext4 or XFS, or remove resources.io_max")
        .about("resources.io_max");
  }
}

void preflight(const tenants::DryRun& tenant, const cgroups::Home& home, const tenants::Host& host) {
  const tenants::Config& config = tenant.config;
  const tenants::Reservation& reservation = tenant.reservation;
  const sys::Path& data_dir = reservation.storage.data_dir;
  tenants::require_volumes(config);
  tenants::require_workdir(config, tenant.spec.workload, tenant.spec.mounts);
  tenants::require_command(tenant.spec.workload, tenant.spec.mounts);
  tenants::require_not_nested(
      data_dir, !reservation.record && tenants::is_a_clusters_volume(data_dir, reservation.places()));
  tenants::require_no_data_elsewhere(config, host, reservation);
  home.require(config.resources, reservation.requirements.controllers);
  require_enforceable_disk_limits(config, data_dir);
  doctor::require_fit_host(tenant, host);
}

}  // namespace ranchshim::shim
