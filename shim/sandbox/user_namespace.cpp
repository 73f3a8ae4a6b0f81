#include "shim/sandbox/user_namespace.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/keyctl.h>
#include <linux/magic.h>
#include <linux/securebits.h>
#include <poll.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/sandbox/init.h"
#include "sys/files.h"
#include "sys/mountinfo.h"
#include "sys/process.h"

namespace ranchshim::shim {
namespace {

constexpr std::string_view or_turn_off = "or turn security.user_namespace off";

sys::Error unmappable(int code, const sys::Path& source, const sys::Path& place, std::string_view remedy) {
  const std::string action = fmt::format("cannot map the owners of {} into a user namespace", source);
  if (code == ENOSYS) {
    return sys::Error(action + ": this kernel has no idmapped mounts",
                      fmt::format("use Linux 5.12 or later, {}", or_turn_off), code)
        .about("security.user_namespace");
  }
  if (code != EINVAL) {
    return sys::Error(fmt::format("{}: {}", action, std::strerror(code)),
                      fmt::format("use a mount that is not idmapped already, {}", or_turn_off), code)
        .about("security.user_namespace");
  }
  std::set<std::string> types;
  for (const sys::MountEntry& mount : sys::read_mountinfo()) {
    if (sys::is_within(mount.point, place)) {
      types.insert(mount.type);
    }
  }
  return sys::Error(fmt::format("{}: this kernel has no idmapped mounts for {}", action,
                                fmt::join(types, " or for ")),
                    fmt::format("{}, {}", remedy, or_turn_off), code)
      .about("security.user_namespace");
}

void act_on_files_as(uid_t id) {
  ::setfsgid(id);
  ::setfsuid(id);
}

void become_root_of(const sys::Fd& user_namespace) {
  sys::check(::setgroups(0, nullptr), "drop the launcher's groups");
  sys::check(::setns(user_namespace.get(), CLONE_NEWUSER), "enter the user namespace");
  sys::check(::setresgid(0, 0, 0), "take the tenant's root group");
  sys::check(::setresuid(0, 0, 0), "become the tenant's root");
  // Our memory is a copy of the launcher's. This keeps the tenant from it, and from our descriptors.
  sys::check(::prctl(PR_SET_DUMPABLE, 0), "close init to tracing");
  // Whoever holds the launcher's session keyring may use its keys, whatever their uid.
  if (::syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, nullptr) < 0 && errno != ENOSYS) {
    throw sys::Error::system(errno, "leave the launcher's session keyring");
  }
}

// A change of uid has cleared the signal, and the launcher may have died meanwhile.
void tie_again_to(const sys::Channel& launcher) {
  sys::check(::prctl(PR_SET_PDEATHSIG, SIGKILL), "tie the tenant's life to the launcher's");
  if (pollfd hang_up{launcher.fd(), 0, 0}; ::poll(&hang_up, 1, 0) > 0) {
    throw sys::Error("the launcher is gone");
  }
}

// Namespaces can be named only through a process. This one waits until it is killed, or the launcher is, and
// fails with errno. The kernel charges what a user namespace uses to its maker too, so that is not root.
int hold_new_namespaces(uid_t maker, const sys::Channel& launcher) try {
  sys::check(::prctl(PR_SET_SECUREBITS, ::prctl(PR_GET_SECUREBITS) | SECBIT_NO_SETUID_FIXUP),
             "keep our capabilities across a change of uid");
  sys::check(::seteuid(maker), "become the tenant's root");
  sys::check(::unshare(CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWUTS | CLONE_NEWIPC), "make namespaces");
  return launcher.send("made") && launcher.receive() ? EPROTO : 0;
} catch (const sys::Error& error) {
  return error.code();
}

[[noreturn]] void stand_by(pid_t init, const sys::Fd& signals) {
  ::prctl(PR_SET_NAME, "ranchshim-outer");
  while (true) {
    pollfd watched{signals.get(), POLLIN, 0};
    ::poll(&watched, 1, -1);
    if (const auto number = sys::read_signal(signals.get()); number && *number != SIGCHLD) {
      ::kill(init, *number);
    }
    while (const auto child = sys::reap_one()) {
      if (child->pid == init) {
        ::_exit(child->status.number());
      }
    }
  }
}

}  // namespace

UserNamespace::UserNamespace(tenants::IdRange ids) : ids_(ids) {
  auto ends = sys::Channel::pair();
  try {
    sys::Child holder(0, [&] {
      ::close(ends.first.fd());
      return hold_new_namespaces(ids.first, ends.second);
    });
    ends.second = sys::Channel(sys::Fd());
    if (!ends.first.receive()) {
      throw sys::Error::system(holder.wait().code, "make namespaces");
    }
    const sys::Path process = fmt::format("/proc/{}", holder.pid());
    for (const char* file : {"uid_map", "gid_map"}) {
      sys::write_file(process / file, fmt::format("0 {} {}\n", ids.first, tenants::IdRange::size));
    }
    user_ = sys::open_file(process / "ns/user", O_RDONLY);
    network_ = sys::open_file(process / "ns/net", O_RDONLY);
    uts_ = sys::open_file(process / "ns/uts", O_RDONLY);
    ipc_ = sys::open_file(process / "ns/ipc", O_RDONLY);
  } catch (const sys::Error& error) {
    throw sys::Error::system(
        error.code(), fmt::format("make a user namespace with the ids {}", to_string(ids)),
        fmt::format("run as the host's own root, with room under the sysctl user.max_user_namespaces, {}",
                    or_turn_off));
  }
}

void UserNamespace::share_pipes(std::span<const int> streams) const {
  for (const int fd : streams) {
    if (struct statfs where{}; ::fstatfs(fd, &where) == 0 && where.f_type == PIPEFS_MAGIC) {
      sys::check(::fchown(fd, root(), static_cast<gid_t>(-1)), "hand a pipe to the tenant");
    }
  }
}

void UserNamespace::join_owned_namespaces() const {
  for (const sys::Fd* owned : {&network_, &uts_, &ipc_}) {
    sys::check(::setns(owned->get(), 0), "enter the tenant's namespaces");
  }
  // For create_at. Entering the user namespace clears it.
  sys::check(::prctl(PR_SET_SECUREBITS, ::prctl(PR_GET_SECUREBITS) | SECBIT_NO_SETUID_FIXUP),
             "keep our capabilities across a change of uid");
}

int UserNamespace::try_map(const sys::Path& place) const {
  const sys::Fd copy(
      ::open_tree(AT_FDCWD, place.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE));
  mount_attr mapping{};
  mapping.attr_set = MOUNT_ATTR_IDMAP;
  mapping.userns_fd = static_cast<std::uint64_t>(user_.get());
  if (!copy || ::mount_setattr(copy.get(), "", AT_EMPTY_PATH | AT_RECURSIVE, &mapping, sizeof mapping) < 0) {
    return errno;
  }
  sys::check(::move_mount(copy.get(), "", AT_FDCWD, place.c_str(), MOVE_MOUNT_F_EMPTY_PATH),
             "attach an idmapped mount");
  return 0;
}

void UserNamespace::map_data(const sys::Path& place, const sys::Path& data_dir) const {
  if (const int code = try_map(place)) {
    throw unmappable(code, data_dir, place, "put storage.data_dir on ext4, XFS or Btrfs");
  }
}

void UserNamespace::map_volume(const sys::Path& place, const tenants::Volume& volume) const {
  const mode_t mode = sys::stat_path(place).value().st_mode;
  if (!S_ISDIR(mode) && !S_ISREG(mode)) {
    return;
  }
  struct statvfs status {};
  sys::check(::statvfs(place.c_str(), &status), "inspect {}", volume.source);
  // Unmapped, a volume still shows what anyone may read. But files written to it would get the wrong owners.
  if (const int code = try_map(place); code != 0 && (status.f_flag & ST_RDONLY) == 0) {
    throw unmappable(code, volume.source, place, "make it read-only or put it on ext4, XFS or Btrfs");
  }
}

void UserNamespace::create_at(const sys::Path& path, const std::function<void()>& create) const {
  sys::Path existing = path;
  while (!sys::stat_path(existing)) {
    existing = existing.parent_path();
  }
  act_on_files_as(ids_.contains(sys::stat_path(existing).value().st_uid) ? root() : 0);
  // An error ends init, so nothing needs undoing on that way out.
  create();
  act_on_files_as(0);
}

void UserNamespace::become_root(const sys::Channel& launcher) const {
  become_root_of(user_);
  tie_again_to(launcher);
  sys::check(::unshare(CLONE_NEWNS | CLONE_NEWPID), "make namespaces in the user namespace");
  sys::close_other_fds({launcher.fd()});
  const sys::Fd signals = sys::catch_signals(handled_signals());
  if (const pid_t init = sys::check(::fork(), "start the tenant's init"); init != 0) {
    ::close(launcher.fd());
    stand_by(init, signals);
  }
}

}  // namespace ranchshim::shim
