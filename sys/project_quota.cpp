#include "sys/project_quota.h"

#include <linux/dqblk_xfs.h>
#include <linux/fs.h>
#include <linux/quota.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sys/error.h"

namespace ranchshim::sys {
namespace {

// quotactl() would need the disk's device file, which a container may lack.
long control_quota(const Dir& dir, unsigned command, ProjectId project, void* data) {
  return ::syscall(SYS_quotactl_fd, dir.fd(), QCMD(command, PRJQUOTA), project, data);
}

}  // namespace

ProjectId project_of(int fd) noexcept {
  fsxattr attributes{};
  return ::ioctl(fd, FS_IOC_FSGETXATTR, &attributes) == 0 ? attributes.fsx_projid : 0;
}

void set_project(int fd, bool is_folder, ProjectId project, const Path& name) {
  fsxattr attributes{};
  check(::ioctl(fd, FS_IOC_FSGETXATTR, &attributes), "read the project of {}", name);
  attributes.fsx_projid = project;
  attributes.fsx_xflags &= ~std::uint32_t{FS_XFLAG_PROJINHERIT};
  attributes.fsx_xflags |= is_folder && project != 0 ? FS_XFLAG_PROJINHERIT : 0;
  check(::ioctl(fd, FS_IOC_FSSETXATTR, &attributes), "set the project of {}", name);
}

bool enforces_project_quotas(const Dir& dir) {
  fs_quota_stat state{};
  const long result = control_quota(dir, Q_XGETQSTAT, 0, &state);
  // The kernel gives ENOSYS for a filesystem without quotas too.
  check(result < 0 && (errno == ENOSYS || errno == EINVAL || errno == ESRCH) ? 0 : result,
        "read the quotas of {}", dir.path());
  return result == 0 && (state.qs_flags & FS_QUOTA_PDQ_ENFD) != 0;
}

ProjectQuota read_quota(const Dir& dir, ProjectId project) {
  if_dqblk quota{};
  const long result = control_quota(dir, Q_GETQUOTA, project, &quota);
  // XFS has no record of a project that nothing has used.
  check(result < 0 && errno == ENOENT ? 0 : result, "read the quota of {}", dir.path());
  return {{quota.dqb_curspace}, {quota.dqb_bhardlimit * QIF_DQBLKSIZE}};
}

void set_quota(const Dir& dir, ProjectId project, Bytes limit) {
  if_dqblk quota{};
  quota.dqb_bhardlimit = (limit.count + QIF_DQBLKSIZE - 1) / QIF_DQBLKSIZE;
  // As many files as mkfs.ext4 would allow on a disk of that size. An empty one takes no space.
  quota.dqb_ihardlimit = limit.count / 16384;
  quota.dqb_valid = QIF_LIMITS;
  check(control_quota(dir, Q_SETQUOTA, project, &quota), "set the quota of {}", dir.path());
}

}  // namespace ranchshim::sys
