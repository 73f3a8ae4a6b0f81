#include "shim/doctor/kernel/overlay_trial.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <memory>

#include "sys/directory.h"
#include "sys/files.h"
#include "sys/mounts.h"
#include "sys/process.h"
#include "tenants/distro/requirements.h"

namespace ranchshim::shim::doctor {
namespace {

// A folder that leaves its parent as it was, down to the time of its last change.
class TrialFolder {
 public:
  explicit TrialFolder(sys::Dir parent)
      : parent_(std::move(parent)),
        modified_(parent_.stat(".").value().st_mtim),
        name_(".ranchshim-trial-" + tenants::new_machine_id()),
        dir_(parent_.make_subdir(name_, 0700)) {}
  TrialFolder(const TrialFolder&) = delete;
  TrialFolder& operator=(const TrialFolder&) = delete;
  ~TrialFolder() {
    try {
      // FUSE and NFS keep a folder that is open under another name.
      dir_.reset();
      parent_.remove_tree(name_);
      const std::array<timespec, 2> times{{{0, UTIME_OMIT}, modified_}};
      ::utimensat(parent_.fd(), ".", times.data(), 0);
    } catch (const std::exception&) {
      // What stays is a few empty folders.
    }
  }

  [[nodiscard]] const sys::Dir& dir() const { return dir_.value(); }

 private:
  sys::Dir parent_;
  timespec modified_;
  std::string name_;
  std::optional<sys::Dir> dir_;
};

// `path` is free of the operator's symlinks. One that is met is the tenant's, and is an error.
sys::Dir nearest_existing(const sys::Path& path) {
  sys::Dir dir = sys::Dir::open("/");
  for (const sys::Path& name : path.relative_path()) {
    auto next = dir.subdir_if_exists(name);
    if (!next) {
      break;
    }
    dir = std::move(*next);
  }
  return dir;
}

// The kernel mounts an overlay without them, but containerd refuses to. XFS made with ftype=0 has none.
bool gives_entry_types(const sys::Dir& dir) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(
      ::opendir(fmt::format("/proc/self/fd/{}", dir.fd()).c_str()), ::closedir);
  while (const dirent* entry = stream ? ::readdir(stream.get()) : nullptr) {
    if (entry->d_name[0] != '.') {
      return entry->d_type != DT_UNKNOWN;
    }
  }
  return true;
}

// For a child process, whose end undoes the mount.
void mount_overlay_in(const sys::Dir& folder) {
  // Layers must be opened in the namespace that mounts them, and only the working directory moves along.
  sys::check(::fchdir(folder.fd()), "enter {}", folder.path());
  sys::check(::unshare(CLONE_NEWNS), "make a mount namespace");
  sys::set_propagation("/", MS_REC | MS_PRIVATE);
  const sys::Dir host = sys::Dir::open(".");
  const sys::Dir lower = host.subdir("lower");
  const sys::Dir upper = host.subdir("upper");
  const sys::Dir work = host.subdir("work");
  const std::string target = fmt::format("/proc/self/fd/{}", lower.fd());
  const std::string layers = fmt::format("lowerdir={},upperdir=/proc/self/fd/{},workdir=/proc/self/fd/{}",
                                         target, upper.fd(), work.fd());
  // Without "volatile", which came with Linux 5.10, the unmount waits for a sync of the whole disk.
  if (::mount("overlay", target.c_str(), "overlay", 0, (layers + ",volatile").c_str()) < 0) {
    sys::mount_filesystem("overlay", target, 0, layers);
  }
  // Where it cannot use the upper layer, the kernel may also fall back on a read-only mount.
  struct statvfs status {};
  sys::check(::statvfs("lower", &status), "inspect the overlay");
  if ((status.f_flag & ST_RDONLY) != 0) {
    throw sys::Error::system(EROFS, "write to the overlay");
  }
}

// Nothing where an overlay works.
std::optional<std::string> overlay_obstacle(const sys::Dir& folder) {
  for (const char* layer : {"lower", "upper", "work"}) {
    folder.make_subdir(layer, 0700);
  }
  if (!gives_entry_types(folder)) {
    return "lists no file types (d_type)";
  }
  const sys::ExitStatus end = sys::Child::unseen([&] {
                                try {
                                  mount_overlay_in(folder);
                                  return 0;
                                } catch (const sys::Error& error) {
                                  return error.code();
                                }
                              }).wait();
  // These are about us or the moment, not the filesystem.
  constexpr std::array inconclusive{EPERM, EACCES, ENOMEM, ENOSPC, EDQUOT};
  if (end.signal != 0 || std::ranges::find(inconclusive, end.code) != inconclusive.end()) {
    throw sys::Error::system(end.signal != 0 ? EINTR : end.code, "try an overlay mount");
  }
  if (end.code == ENODEV) {
    return "needs the kernel's overlay module, and that cannot be loaded";
  }
  return end.code == 0
             ? std::nullopt
             : std::optional(fmt::format("cannot hold an overlay mount ({})", std::strerror(end.code)));
}

}  // namespace

std::optional<sys::Error> try_overlay_snapshots(const sys::Path& folder) {
  const auto obstacle = overlay_obstacle(TrialFolder(nearest_existing(folder)).dir());
  if (!obstacle) {
    return std::nullopt;
  }
  const sys::MountTable mounts = sys::read_mountinfo();
  const sys::MountEntry* mount = sys::mount_holding(mounts, folder);
  return sys::Error(fmt::format("cannot keep containerd's snapshots in {}: it is on {}, which {}", folder,
                                mount != nullptr ? mount->type : "a filesystem", *obstacle),
                    fmt::format("put that folder on ext4, or on XFS with ftype=1; or, {}",
                                tenants::without_overlay_snapshots));
}

}  // namespace ranchshim::shim::doctor
