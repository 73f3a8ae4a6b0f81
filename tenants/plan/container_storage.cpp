#include "tenants/plan/container_storage.h"

#include <dirent.h>

#include <array>
#include <memory>

#include "sys/files.h"

namespace ranchshim::tenants {
namespace {

// None of these can be an overlay's upper layer.
constexpr std::array<std::string_view, 5> unfit_filesystems{"overlay", "nfs", "nfs4", "cifs", "smb3"};

// XFS that was made with ftype=0 gives no entry's type.
bool lacks_entry_types(sys::Path folder) {
  while (!sys::stat_path(folder)) {
    folder = folder.parent_path();
  }
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::opendir(folder.c_str()), ::closedir);
  while (const dirent* entry = stream ? ::readdir(stream.get()) : nullptr) {
    if (entry->d_name[0] != '.') {
      return entry->d_type == DT_UNKNOWN;
    }
  }
  return false;
}

bool uses_overlay_snapshots(const Settings& settings) {
  const Settings::Value* snapshotter = settings.last("snapshotter");
  return !settings.is_on("disable-agent") && !settings.is_on("docker") &&
         !settings.has("container-runtime-endpoint") &&
         (snapshotter == nullptr || snapshotter->text == "overlayfs");
}

}  // namespace

void require_container_storage(const Plan& plan) {
  if (!plan.profile->is_kubernetes() || !uses_overlay_snapshots(plan.kubernetes.settings)) {
    return;
  }
  const sys::Path root =
      look_at(plan.mounts, plan.places().containerd_directory()).outside.value_or(plan.mounts.data_dir);
  const sys::MountTable mounts = sys::read_mountinfo();
  const sys::MountEntry* mount = sys::mount_holding(mounts, root);
  if (mount == nullptr) {
    return;
  }
  const bool is_old_xfs = mount->type == "xfs" && lacks_entry_types(root);
  if (is_old_xfs || std::ranges::find(unfit_filesystems, mount->type) != unfit_filesystems.end()) {
    throw sys::Error(fmt::format("cannot keep containerd's snapshots in {}: it is on {}", root,
                                 is_old_xfs ? "XFS without ftype=1" : mount->type),
                     fmt::format("put {} on an ext4 or XFS volume, or set kubernetes.config.snapshotter = "
                                 "\"native\"",
                                 plan.mounts.data_dir));
  }
}

}  // namespace ranchshim::tenants
