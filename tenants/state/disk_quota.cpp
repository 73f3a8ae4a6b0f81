#include "tenants/state/disk_quota.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <array>
#include <random>

#include "sys/error.h"
#include "sys/files.h"
#include "tenants/places.h"

namespace ranchshim::tenants {
namespace {

// Far above those that administrators, Docker and kubelet give out.
constexpr sys::ProjectId first_project = 0x52000000;
constexpr sys::ProjectId last_project = 0x52ffffff;

bool is_our_project(sys::ProjectId project) {
  return project >= first_project && project <= last_project;
}

// At random, since launchers in other containers may share the filesystem.
sys::ProjectId pick_project(const sys::Dir& root) {
  std::random_device random;
  while (true) {
    const sys::ProjectId project = std::uniform_int_distribution(first_project, last_project)(random);
    if (const auto [used, limit] = sys::read_quota(root, project); used.count == 0 && limit.count == 0) {
      return project;
    }
  }
}

// A symlink cannot be opened to be given a project, and without one it could never be renamed again. A new
// one inherits its folder's.
void remake_symlink(const sys::Dir& dir, const std::string& name, const struct stat& status) {
  const char* const draft = ".ranchshim-link";
  const std::array times{status.st_atim, status.st_mtim};
  ::unlinkat(dir.fd(), draft, 0);
  sys::check(::symlinkat(dir.read_link(name).c_str(), dir.fd(), draft), "copy {}/{}", dir.path(), name);
  ::fchownat(dir.fd(), draft, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW);
  ::utimensat(dir.fd(), draft, times.data(), AT_SYMLINK_NOFOLLOW);
  sys::check(::renameat(dir.fd(), draft, dir.fd(), name.c_str()), "replace {}/{}", dir.path(), name);
}

bool is_mount_point(const sys::Dir& dir, const std::string& name) {
  struct statx status {};
  sys::check(::statx(dir.fd(), name.c_str(), AT_SYMLINK_NOFOLLOW, 0, &status), "inspect {}/{}", dir.path(),
             name);
  return (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

// It enters no mount: that is another disk, or another's files.
void label_entry(const sys::Dir& dir, const std::string& name, sys::ProjectId project) {
  const auto status = dir.stat(name);
  if (!status || is_mount_point(dir, name)) {
    return;
  }
  if (S_ISDIR(status->st_mode)) {
    const sys::Dir folder = dir.subdir(name);
    sys::set_project(folder.fd(), true, project, folder.path());
    for (const std::string& entry : folder.list()) {
      label_entry(folder, entry, project);
    }
  } else if (S_ISLNK(status->st_mode)) {
    remake_symlink(dir, name, *status);
  } else if (const auto file = S_ISREG(status->st_mode) ? dir.open_regular_if_exists(name) : std::nullopt) {
    sys::set_project(file->get(), false, project, dir.path() / name);
  }
}

void label_tenant_files(const sys::Dir& root, sys::ProjectId project) {
  sys::set_project(root.fd(), true, project, root.path());
  for (const std::string& name : root.list()) {
    if (name != state_folder && name != lost_and_found) {
      label_entry(root, name, project);
    }
  }
  for (const sys::Path folder : {scratch_folder, private_folder}) {
    root.make_subdir(folder, 0755);
    label_entry(root.subdir(state_folder), folder.filename(), project);
  }
}

}  // namespace

void require_enforceable_quota(const sys::Path& data_dir, bool has_user_namespace) {
  const auto refuse = [&](std::string_view reason, std::string_view remedy) {
    return sys::Error(fmt::format("cannot apply resources.disk to {}: {}", data_dir, reason),
                      fmt::format("{}; or remove resources.disk", remedy))
        .about("resources.disk");
  };
  const sys::Dir dir = sys::Dir::open(sys::nearest_existing(data_dir));
  if (!sys::enforces_project_quotas(dir)) {
    throw refuse("its filesystem enforces no project quotas, or the kernel is older than Linux 5.14",
                 "use XFS, or ext4 with the features project and quota, and mount it with prjquota");
  }
  struct statfs filesystem {};
  sys::check(::fstatfs(dir.fd(), &filesystem), "inspect {}", dir.path());
  if (filesystem.f_type != XFS_SUPER_MAGIC && !has_user_namespace) {
    throw refuse("ext4 lets root write past a quota", "set security.user_namespace = true, or use XFS");
  }
  if (const sys::ProjectId project = sys::project_of(dir.fd()); project != 0 && !is_our_project(project)) {
    throw refuse(fmt::format("it is in the project {} already, and a file can be in only one", project),
                 "set the limit of that project instead");
  }
}

// A copy of the directory has the mark, but not the project.
std::optional<sys::ProjectId> find_project(const sys::Dir& root) {
  const sys::ProjectId project = sys::project_of(root.fd());
  return is_our_project(project) && root.stat(labelled_mark_path) ? std::optional(project) : std::nullopt;
}

void apply_disk_quota(const sys::Dir& root, std::optional<sys::Bytes> limit) {
  auto project = find_project(root);
  if (limit && !project) {
    root.subdir(state_folder).remove_tree(sys::Path(labelled_mark_path).filename());
    const sys::ProjectId begun = sys::project_of(root.fd());
    project = is_our_project(begun) ? begun : pick_project(root);
    // With a limit in force, files that are over it could not join.
    sys::set_quota(root, *project, {});
    label_tenant_files(root, *project);
    root.subdir(state_folder)
        .replace(sys::Path(labelled_mark_path).filename(), "", 0600, sys::Durability::synced);
  }
  if (project && (limit || sys::enforces_project_quotas(root))) {
    sys::set_quota(root, *project, limit.value_or(sys::Bytes{}));
  }
}

void leave_room_to_start(const sys::Dir& root, std::optional<sys::Bytes> limit) {
  if (const auto project = limit ? find_project(root) : std::nullopt) {
    const std::uint64_t full = std::max(limit->count, sys::read_quota(root, *project).used.count);
    sys::set_quota(root, *project, {full + sys::mebibytes(4).count});
  }
}

void release_disk_quota(const sys::Dir& root) {
  const sys::ProjectId project = sys::project_of(root.fd());
  if (!is_our_project(project)) {
    return;
  }
  root.subdir(state_folder).remove_tree(sys::Path(labelled_mark_path).filename());
  if (sys::enforces_project_quotas(root)) {
    sys::set_quota(root, project, {});
  }
  sys::set_project(root.fd(), true, 0, root.path());
}

}  // namespace ranchshim::tenants
