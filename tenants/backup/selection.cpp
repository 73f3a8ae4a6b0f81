#include "tenants/backup/selection.h"

#include "tenants/distro/rebuilt_files.h"
#include "tenants/places.h"
#include "tenants/rootfs/mount_plan.h"

namespace ranchshim::tenants {

bool is_bookkeeping(const sys::Path& relative) {
  const std::string& path = relative.native();
  return path == lock_path || path == restore_folder || path == removal_mark_path || path == lost_and_found ||
         path == mount_point_mark || is_second_state_dir(relative);
}

bool is_rebuilt(const sys::Path& relative) {
  static const std::string private_logs = private_directory("/var/log").source;
  const std::string& path = relative.native();
  return path == scratch_folder || path == logs_folder || path == private_logs || path == running_mark_path ||
         path == last_backup_path || path == labelled_mark_path || is_rebuilt_by_distro(relative);
}

}  // namespace ranchshim::tenants
