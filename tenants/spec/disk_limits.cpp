#include "tenants/spec/disk_limits.h"

#include "sys/block_device.h"
#include "tenants/state/disk_quota.h"

namespace ranchshim::tenants {

void require_enforceable_disk_limits(const Config& config, const sys::Path& data_dir) {
  if (config.disk_limit) {
    require_enforceable_quota(data_dir, config.security.user_namespace);
  }
  if (config.resources.io_max && !sys::disk_holding(data_dir)) {
    throw sys::Error(
        fmt::format("cannot apply resources.io_max: {} is not on one disk of this machine", data_dir),
        "put storage.data_dir on ext4 or XFS, or remove resources.io_max")
        .about("resources.io_max");
  }
}

}  // namespace ranchshim::tenants
