#include "shim/launcher/preflight.h"

#include "shim/doctor/doctor.h"
#include "tenants/distro/volume.h"
#include "tenants/rootfs/workload.h"
#include "tenants/spec/disk_limits.h"
#include "tenants/state/vetting.h"

namespace ranchshim::shim {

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
  tenants::require_enforceable_disk_limits(config, data_dir);
  doctor::require_fit_host(tenant, host);
}

}  // namespace ranchshim::shim
