#include "shim/sandbox/mapped_data.h"

#include <unistd.h>

#include "shim/runtime/log.h"
#include "sys/files.h"
#include "sys/machine.h"
#include "tenants/places.h"

namespace ranchshim::shim {
namespace {

bool anyone_can_enter(const sys::Path& directory) {
  const auto status = sys::stat_path(directory);
  return status && (status->st_mode & S_IXOTH) != 0 &&
         (!directory.has_relative_path() || anyone_can_enter(directory.parent_path()));
}

}  // namespace

void keep_users_from(const sys::Path& data_dir) {
  const sys::Path parent = data_dir.parent_path();
  if (!anyone_can_enter(parent)) {
    return;
  }
  if (parent == sys::real_path(tenants::default_data_parent)) {
    sys::check(::chmod(parent.c_str(), S_IRWXU), "close {} to other users", parent);
  } else if (!sys::in_container()) {
    log::write(
        log::Level::warn,
        fmt::format("this machine's users can reach {}, where the tenant can leave setuid-root programs",
                    data_dir),
        "keep storage.data_dir beneath a directory of mode 700");
  }
}

void guard_mapped_data(const tenants::DataDir& data_dir) {
  // Being a mount point saves a folder from a rename only within that mount namespace, and the tenant can
  // make others. Nothing can be renamed through a mount that has no id for its group.
  sys::check(::fchown(data_dir.state_dir().fd(), static_cast<uid_t>(-1), tenants::IdRange::size),
             "set the group of {}", data_dir.state_dir().path());
  keep_users_from(data_dir.root().path());
}

}  // namespace ranchshim::shim
