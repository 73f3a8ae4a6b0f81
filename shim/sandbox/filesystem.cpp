#include "shim/sandbox/filesystem.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "shim/sandbox/devices.h"
#include "sys/directory.h"
#include "sys/files.h"
#include "sys/mounts.h"
#include "tenants/places.h"
#include "tenants/state/vetting.h"

namespace ranchshim::shim {
namespace {

using Kind = tenants::Mount::Kind;
using Type = MountPoints::Type;

// Sources wait on a tmpfs here. Every procfs has this folder, so the image needs none, and no source or
// target of a plan lies beneath it.
constexpr std::string_view staging = "/proc/driver";
constexpr unsigned long kernel_flags = MS_NOSUID | MS_NODEV | MS_NOEXEC;

Type type_of(const sys::Path& path) {
  const auto status = sys::stat_path(path);
  return status && S_ISDIR(status->st_mode) ? Type::directory : Type::file;
}

void replace_mount(const std::string& type, const sys::Path& target) {
  sys::detach_mounts(target);
  sys::mount_filesystem(type, target, kernel_flags);
}

// /run and /dev/shm are memory, which no quota covers.
std::string size_option(std::optional<sys::Bytes> disk_limit) {
  if (!disk_limit) {
    return "";
  }
  // The kernel's default is half of the memory.
  const auto usual = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) / 2 * ::sysconf(_SC_PAGESIZE));
  return fmt::format(",size={}", std::min(std::max(disk_limit->count / 8, sys::mebibytes(16).count), usual));
}

void mount_staging() {
  sys::mount_filesystem("tmpfs", staging, MS_NOSUID | MS_NODEV, "mode=700");
}

// rmdir on the node would detach the data of every tenant, and uninstall scripts do just that. It fails on a
// directory that is not empty. A read-only root needs no such care.
void keep_from_being_empty(const sys::Path& point) {
  ::mknod((point / tenants::mount_point_mark).c_str(), S_IFREG | 0644, 0);
}

void make_tree_read_only(const sys::Path& source, const sys::Path& copy, const sys::MountTable& mounts) {
  sys::make_read_only(copy);
  for (const sys::MountEntry& mount : mounts) {
    if (mount.point != source && sys::is_within(mount.point, source) &&
        !sys::is_within(mount.point, "/proc") && sys::mount_holding(mounts, mount.point) == &mount) {
      sys::make_read_only(sys::rebase(mount.point, source, copy));
    }
  }
}

}  // namespace

void mount_again(const tenants::GeneratedFile& file) {
  const sys::Path point = MountPoints(nullptr).make(file.target, Type::file);
  const sys::Path source = sys::Path(staging) / "file";
  mount_staging();
  try {
    const sys::Fd made = sys::open_file(source, O_WRONLY | O_CREAT | O_EXCL, file.mode);
    sys::check(::fchmod(made.get(), file.mode), "set the mode of {}", file.target);
    sys::write_all(made.get(), file.content.value(), file.target.native());
    sys::bind_tree(source, point);
  } catch (const sys::Error&) {
    sys::detach_mounts(staging);
    throw;
  }
  sys::detach_mounts(staging);
}

void make_symlinks(const std::map<sys::Path, sys::Path>& symlinks) {
  for (const auto& [path, text] : symlinks) {
    const auto present = sys::link_target(path);
    if (present == text || (!present && sys::stat_path(path))) {
      continue;
    }
    sys::make_directories(path.parent_path(), 0755);
    ::unlink(path.c_str());
    sys::check(::symlink(text.c_str(), path.c_str()), "create {}", path);
  }
}

Filesystem::Filesystem(const tenants::MountPlan& plan, const cgroups::Tree& tree,
                       std::span<const tenants::GeneratedFile> files, const UserNamespace* users)
    : plan_(plan), users_(users), tenant_root_(users != nullptr ? users->root() : 0), points_(users) {
  // A slave, since a private copy would pin volumes that the host has since unmounted.
  sys::set_propagation("/", MS_SLAVE | MS_REC);
  const sys::MountTable inherited = sys::read_mountinfo();
  // Mount points and generated files get the modes that we ask for; the workload gets its umask back.
  const mode_t umask = ::umask(0);
  replace_mount("proc", "/proc");
  mount_staging();

  stage_sources(inherited);
  detach_inherited(inherited);
  if (plan.root == tenants::Root::overlay) {
    switch_to_overlay();
  }
  sys::mount_filesystem("sysfs", "/sys", kernel_flags);
  tree.mount_inside();
  if (users != nullptr) {
    // k3s takes a folder that it cannot write to for cgroups that it cannot use.
    sys::check(::chown("/sys/fs/cgroup", tenant_root_, tenant_root_), "hand /sys/fs/cgroup to the tenant");
    mount_private_devices(tenant_root_);
  } else if (const sys::MountEntry* queues = sys::mount_holding(inherited, "/dev/mqueue");
             queues != nullptr && queues->type == "mqueue") {
    replace_mount("mqueue", "/dev/mqueue");
  }
  place_covers();
  for (const tenants::GeneratedFile& file : files) {
    place_file(file, points_.make(file.target, Type::file));
  }
  place_volumes();
  ::umask(umask);
}

void Filesystem::prepare_shadows(std::span<const tenants::GeneratedFile> files) {
  for (const tenants::GeneratedFile& file : files) {
    if (const auto point = points_.find(file.target)) {
      shadows_.push_back({*point, file.content ? *file.content : sys::read_file(*point), file.mode});
    }
  }
}

void Filesystem::cross_over(const std::function<void()>& enter) {
  sys::detach_mounts(staging);
  enter();
  tenant_root_ = 0;
  sys::mount_filesystem("proc", "/proc", kernel_flags);
  mount_staging();
}

void Filesystem::finish() {
  for (const tenants::GeneratedFile& file : shadows_) {
    place_file(file, file.target);
  }
  sys::detach_mounts(staging);
  // Last, or a pod's mounts would appear twice and kubelet could not unmount them. Nothing propagates
  // out: these are new peer groups.
  sys::set_propagation("/", MS_SHARED | MS_REC);
  // The launcher's directory may now be covered, and /proc/1/cwd would lead behind the cover.
  sys::check(::chdir("/"), "enter /");
}

sys::Path Filesystem::next_staging_place() {
  return sys::Path(staging) / std::to_string(staged_count_++);
}

sys::Path Filesystem::stage(const sys::Path& source) {
  sys::Path place = points_.make(next_staging_place(), type_of(source));
  sys::bind_tree(source, place);
  return place;
}

void Filesystem::stage_sources(const sys::MountTable& inherited) {
  // So that a bind of / does not copy what is already staged.
  sys::set_propagation(staging, MS_UNBINDABLE);
  // Opened anew: a descriptor of the launcher's leads to a mount of its namespace, which we cannot bind.
  const sys::Dir data_dir = sys::Dir::open(plan_.data_dir);
  for (const tenants::Mount& cover : plan_.covers) {
    staged_covers_.push_back(cover.has_source()
                                 ? stage(data_dir.open_file(cover.source, O_RDONLY | O_DIRECTORY).proc_path())
                                 : "");
    if (cover.has_source() && users_ != nullptr) {
      users_->map_data(staged_covers_.back(), plan_.data_dir);
    }
  }
  for (const tenants::Volume& volume : plan_.volumes) {
    const sys::Path source = sys::real_path(volume.source);
    staged_volumes_.push_back(stage(source));
    if (volume.read_only) {
      make_tree_read_only(source, staged_volumes_.back(), inherited);
    }
    if (users_ != nullptr) {
      users_->map_volume(staged_volumes_.back(), volume);
    }
  }
  if (plan_.root == tenants::Root::overlay) {
    staged_data_dir_ = stage(plan_.data_dir);
  }
  sys::set_propagation(staging, MS_PRIVATE);
}

// Covering them is not enough: they would stay busy, and kubelet would find them in the mount table.
void Filesystem::detach_inherited(const sys::MountTable& inherited) const {
  sys::detach_mounts("/sys");
  for (const sys::Path& top : plan_.detached) {
    for (const sys::Path& point : sys::outermost_mounts(inherited, top)) {
      sys::detach_mounts(point);
    }
  }
  for (const sys::MountEntry& mount : inherited) {
    if (mount.type.starts_with("cgroup") && !sys::is_within(mount.point, "/sys")) {
      sys::detach_mounts(mount.point);
    }
  }
}

void Filesystem::switch_to_overlay() const {
  // Free at this moment, and there in every image.
  const sys::Path new_root = "/sys";
  sys::MountTable submounts = sys::read_mountinfo();
  std::erase_if(submounts, [](const sys::MountEntry& mount) { return mount.point == "/"; });
  const sys::Dir data_dir = sys::Dir::open(staged_data_dir_);
  const sys::Fd upper = data_dir.open_file(tenants::overlay_upper(), O_RDONLY | O_DIRECTORY);
  const sys::Fd work = data_dir.open_file(tenants::overlay_work(), O_RDONLY | O_DIRECTORY);
  try {
    sys::mount_filesystem(
        "overlay", new_root, 0,
        fmt::format("lowerdir=/,upperdir={},workdir={}", upper.proc_path(), work.proc_path()));
  } catch (const sys::Error& error) {
    throw sys::Error::system(
        error.code(), fmt::format("mount an overlay root with its upper layer in {}", plan_.data_dir),
        R"(put storage.data_dir on ext4 or XFS and load the overlay module, or set storage.root = "shared")")
        .about("storage.data_dir");
  }
  // Where it cannot write to the work folder, the kernel makes the mount read-only and reports success.
  if (struct statvfs status{};
      ::statvfs(new_root.c_str(), &status) == 0 && (status.f_flag & ST_RDONLY) != 0) {
    throw sys::Error(
        fmt::format(
            "cannot mount an overlay root that can be written: the kernel cannot use its work folder in {}",
            plan_.data_dir),
        "free space on that volume; if it has some, dmesg says what is wrong", EROFS);
  }
  for (const sys::Path& point : sys::outermost_mounts(submounts, "/")) {
    sys::move_mount(point, new_root / point.relative_path());
  }
  sys::switch_root(new_root);
}

void Filesystem::place_covers() {
  for (std::size_t index = 0; const tenants::Mount& cover : plan_.covers) {
    const sys::Path& source = staged_covers_[index++];
    if (cover.kind == Kind::hidden) {
      if (const auto point = points_.find(cover.target)) {
        mount_tmpfs(*point, kernel_flags | MS_RDONLY, 0700);
      }
      continue;
    }
    const sys::Path point = points_.make(cover.target, Type::directory);
    if (cover.kind == Kind::fresh) {
      // A user namespace would lock these flags, and runc before 1.2 cannot make a read-only bind that keeps
      // them.
      mount_tmpfs(point, users_ != nullptr ? 0 : MS_NOSUID | MS_NODEV, cover.mode);
    } else {
      if (cover.kind == Kind::data && !plan_.in_place && !tenants::holds_a_tenant(point)) {
        keep_from_being_empty(point);
      }
      sys::move_mount(source, point);
      points_.distrust(point);
    }
  }
}

void Filesystem::mount_tmpfs(const sys::Path& point, unsigned long flags, mode_t mode) const {
  sys::mount_filesystem(
      "tmpfs", point, flags,
      fmt::format("mode={0:o},uid={1},gid={1}{2}", mode, tenant_root_, size_option(plan_.disk_limit)));
}

void Filesystem::place_file(const tenants::GeneratedFile& file, const sys::Path& point) {
  const sys::Path source = next_staging_place();
  const sys::Fd made = sys::open_file(source, O_WRONLY | O_CREAT | O_EXCL, file.mode);
  sys::check(::fchown(made.get(), tenant_root_, tenant_root_), "set the owner of {}", file.target);
  sys::check(::fchmod(made.get(), file.mode), "set the mode of {}", file.target);
  sys::write_all(made.get(), file.content ? *file.content : sys::read_file(point), file.target.native());
  sys::bind_tree(source, point);
}

void Filesystem::place_volumes() const {
  for (std::size_t index = 0; const tenants::Volume& volume : plan_.volumes) {
    const sys::Path& source = staged_volumes_[index++];
    const sys::Path point = points_.make(volume.target, type_of(source));
    if (type_of(point) != type_of(source)) {
      throw sys::Error(fmt::format("cannot mount {} on {}: one is a directory and the other is not",
                                   volume.source, volume.target),
                       "correct storage.mounts")
          .about("storage.mounts");
    }
    sys::move_mount(source, point);
  }
  for (const sys::Path& point : plan_.withheld) {
    sys::detach_mounts(point);
  }
}

}  // namespace ranchshim::shim
