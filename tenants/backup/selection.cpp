#include "tenants/backup/selection.h"

#include "tenants/distro/profile.h"
#include "tenants/places.h"
#include "tenants/rootfs/mount_plan.h"

namespace ranchshim::tenants {
namespace {

struct Rebuilt {
  std::set<std::string> folders;
  std::set<sys::Path> files;
  std::set<sys::Path> logs;
};

Rebuilt gather() {
  Rebuilt rebuilt{.folders = {std::string(scratch_folder), std::string(logs_folder),
                              private_directory("/var/log").source},
                  .files = image_import_caches(),
                  .logs = {}};
  for (const Profile& profile : profiles()) {
    if (profile.is_kubernetes()) {
      rebuilt.folders.insert(profile.containerd_directory().lexically_relative(data_mount_point));
    }
    for (const sys::Path& log : profile.log_files) {
      rebuilt.logs.insert(log.lexically_relative(data_mount_point));
    }
  }
  return rebuilt;
}

// k3s.log is rotated to k3s-TIME.log, which may then be compressed.
bool is_log_or_rotation(std::string_view path, const sys::Path& log) {
  if (path.ends_with(".gz")) {
    path.remove_suffix(3);
  }
  if (!path.ends_with(".log")) {
    return false;
  }
  const std::string prefix = sys::Path(log).replace_extension().native() + '-';
  return path == log.native() || (path.starts_with(prefix) &&
                                  path.find_first_not_of("0123456789T-.", prefix.size()) == path.size() - 3);
}

}  // namespace

bool is_bookkeeping(const sys::Path& relative) {
  const std::string& path = relative.native();
  // In some containers .ranchshim is kept on k3s's volume, and so is in sight a second time.
  if (path == "k3s/.ranchshim" || path == "rke2/.ranchshim") {
    return true;
  }
  return path == lock_path || path == restore_folder || path == removal_mark_path || path == lost_and_found;
}

std::set<sys::Path> image_import_caches() {
  std::set<sys::Path> caches;
  for (const Profile& profile : profiles()) {
    if (profile.is_kubernetes()) {
      caches.insert(profile.cluster_dir.lexically_relative(data_mount_point) / "agent/images/.cache.json");
    }
  }
  return caches;
}

bool is_rebuilt(const sys::Path& relative) {
  static const Rebuilt rebuilt = gather();
  return rebuilt.folders.contains(relative.native()) || rebuilt.files.contains(relative) ||
         std::any_of(rebuilt.logs.begin(), rebuilt.logs.end(),
                     [&](const sys::Path& log) { return is_log_or_rotation(relative.native(), log); });
}

}  // namespace ranchshim::tenants
