#include "sys/mounts.h"

#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sys/error.h"

namespace ranchshim::sys {

void mount_filesystem(const std::string& type, const Path& target, unsigned long flags,
                      const std::string& options) {
  check(
      ::mount(type.c_str(), target.c_str(), type.c_str(), flags, options.empty() ? nullptr : options.c_str()),
      "mount {} on {}", type, target);
}

void bind_tree(const Path& source, const Path& target) {
  check(::mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr), "bind {} to {}", source,
        target);
}

void move_mount(const Path& from, const Path& to) {
  check(::mount(from.c_str(), to.c_str(), nullptr, MS_MOVE, nullptr), "move a mount to {}", to);
}

void make_read_only(const Path& target) {
  struct statvfs status {};
  check(::statvfs(target.c_str(), &status), "inspect the mount {}", target);
  // These three have the same bits as their MS_ counterparts. The kernel keeps the atime flags itself.
  const unsigned long kept = status.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC);
  check(::mount(nullptr, target.c_str(), nullptr, MS_BIND | MS_REMOUNT | MS_RDONLY | kept, nullptr),
        "make {} read-only", target);
}

void set_propagation(const Path& target, unsigned long flags) {
  check(::mount(nullptr, target.c_str(), nullptr, flags, nullptr), "change the mount propagation of {}",
        target);
}

void detach_mounts(const Path& target) {
  while (::umount2(target.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW) == 0) {
  }
  check(errno == EINVAL || errno == ENOENT ? 0 : -1, "detach the mount {}", target);
}

void switch_root(const Path& new_root) {
  check(::chdir(new_root.c_str()), "enter {}", new_root);
  // With both arguments the same, the old root ends up stacked on the new one and needs no folder.
  check(::syscall(SYS_pivot_root, ".", "."), "make {} the root", new_root);
  check(::umount2(".", MNT_DETACH), "detach the old root");
  check(::chdir("/"), "enter the new root");
}

}  // namespace ranchshim::sys
