#include "tenants/state/state_volume.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <array>

#include "sys/files.h"
#include "sys/mounts.h"
#include "sys/xattrs.h"
#include "tenants/places.h"

namespace ranchshim::tenants {
namespace {

constexpr std::size_t copy_step = std::size_t{1} << 30U;

void copy_entry(const sys::Dir& from, const std::string& name, const sys::Dir& to) {
  const struct stat status = from.stat(name).value();
  const sys::Path path = to.path() / name;
  if (S_ISDIR(status.st_mode)) {
    const sys::Dir source = from.subdir(name);
    const sys::Dir copy = to.make_subdir(name, 0700);
    for (const std::string& entry : source.list()) {
      copy_entry(source, entry, copy);
    }
  } else if (S_ISREG(status.st_mode)) {
    const sys::Fd source = from.open_file(name, O_RDONLY);
    const sys::Fd copy = to.open_file(name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    while (sys::check(::sendfile(copy.get(), source.get(), nullptr, copy_step), "write {}", path) > 0) {
    }
  } else if (S_ISLNK(status.st_mode)) {
    sys::check(::symlinkat(from.read_link(name).c_str(), to.fd(), name.c_str()), "create {}", path);
  } else {
    sys::check(::mknodat(to.fd(), name.c_str(), status.st_mode, status.st_rdev), "create {}", path);
  }
  sys::check(::fchownat(to.fd(), name.c_str(), status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW),
             "set the owner of {}", path);
  if (!S_ISLNK(status.st_mode)) {
    sys::check(::fchmodat(to.fd(), name.c_str(), status.st_mode & ALLPERMS, 0), "set the mode of {}", path);
  }
  sys::write_xattrs(to, name, sys::read_xattrs(from, name));
  const std::array times{status.st_atim, status.st_mtim};
  sys::check(::utimensat(to.fd(), name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW), "set the times of {}",
             path);
}

}  // namespace

bool is_state_bound(const sys::Path& volume) {
  const auto kept = sys::stat_path(volume / state_folder);
  const auto shown = sys::stat_path(sys::Path(data_mount_point) / state_folder);
  return kept && shown && kept->st_dev == shown->st_dev && kept->st_ino == shown->st_ino;
}

void bind_state(const sys::Path& volume) {
  const sys::Dir top = sys::Dir::open(volume);
  const sys::Dir kept = top.make_subdir(state_folder, 0700);
  top.sync();
  const sys::Dir shown = sys::Dir::open(data_mount_point).make_subdir(state_folder, 0700);
  sys::bind_tree(kept.path(), shown.path());
}

void copy_state(const sys::Dir& state_dir, const sys::Path& volume) try {
  const sys::Dir top = sys::Dir::open(volume);
  const std::string name(state_folder);
  const std::string draft_name = name + ".new";
  top.remove_tree(draft_name);
  const sys::Dir draft = top.make_subdir(draft_name, 0700);
  for (const std::string& entry : state_dir.list()) {
    if (sys::Path(state_folder) / entry != scratch_folder) {
      copy_entry(state_dir, entry, draft);
    }
  }
  sys::check(::syncfs(draft.fd()), "sync {}", draft.path());
  sys::check(::renameat(top.fd(), draft_name.c_str(), top.fd(), name.c_str()), "create {}/{}", volume, name);
} catch (const sys::Error& error) {
  throw error.with_hint(
      fmt::format("mend that and start this container again; {} is unchanged", state_dir.path()));
}

}  // namespace ranchshim::tenants
