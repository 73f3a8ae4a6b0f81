#include "shim/sandbox/devices.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <array>

#include "sys/files.h"
#include "sys/mounts.h"

namespace ranchshim::shim {
namespace {

struct Node {
  const char* name;
  unsigned major;
  unsigned minor;
};

constexpr auto nodes = std::to_array<Node>(
    {{"null", 1, 3}, {"zero", 1, 5}, {"full", 1, 7}, {"random", 1, 8}, {"urandom", 1, 9}, {"tty", 5, 0}});

constexpr auto links = std::to_array<std::pair<const char*, const char*>>({
    {"fd", "/proc/self/fd"},
    {"stdin", "/proc/self/fd/0"},
    {"stdout", "/proc/self/fd/1"},
    {"stderr", "/proc/self/fd/2"},
    {"ptmx", "pts/ptmx"},
    // kubelet must be able to open it, and the kernel's log is not the tenant's to read.
    {"kmsg", "null"},
});

constexpr cgroups::CharacterDevice terminal_multiplexer{5, 2};
constexpr cgroups::CharacterDevice pseudo_terminals{136, std::nullopt};
constexpr gid_t tty_group = 5;

}  // namespace

std::vector<cgroups::CharacterDevice> allowed_devices(const tenants::MountPlan& plan) {
  std::vector<cgroups::CharacterDevice> devices{terminal_multiplexer, pseudo_terminals};
  for (const Node& node : nodes) {
    devices.push_back({node.major, node.minor});
  }
  for (const tenants::Volume& volume : plan.volumes) {
    const auto status = sys::stat_path(volume.source);
    if (status && S_ISBLK(status->st_mode)) {
      throw sys::Error(
          fmt::format("cannot give the block device {} to a tenant in a user namespace", volume.source),
          "mount it on the node and name that directory in storage.mounts, or turn security.user_namespace "
          "off")
          .about("security.user_namespace");
    }
    if (status && S_ISCHR(status->st_mode)) {
      devices.push_back({major(status->st_rdev), minor(status->st_rdev)});
    }
  }
  return devices;
}

void mount_private_devices(uid_t tenant_root) {
  sys::detach_mounts("/dev");
  sys::mount_filesystem("tmpfs", "/dev", 0, fmt::format("mode=755,uid={0},gid={0}", tenant_root));
  const sys::Dir dev = sys::Dir::open("/dev");
  for (const Node& node : nodes) {
    sys::check(::mknodat(dev.fd(), node.name, S_IFCHR | DEFFILEMODE, makedev(node.major, node.minor)),
               "create /dev/{}", node.name);
  }
  for (const auto& [name, target] : links) {
    sys::check(::symlinkat(target, dev.fd(), name), "create /dev/{}", name);
  }
  for (const std::string& name : dev.list()) {
    sys::check(::fchownat(dev.fd(), name.c_str(), tenant_root, tenant_root, AT_SYMLINK_NOFOLLOW),
               "hand /dev/{} to the tenant", name);
  }
  sys::mount_filesystem("devpts", dev.make_subdir("pts", 0755).path(), MS_NOSUID | MS_NOEXEC,
                        fmt::format("newinstance,ptmxmode=666,mode=620,gid={}", tenant_root + tty_group));
  sys::mount_filesystem("mqueue", dev.make_subdir("mqueue", 0755).path(), MS_NOSUID | MS_NODEV | MS_NOEXEC);
}

}  // namespace ranchshim::shim
