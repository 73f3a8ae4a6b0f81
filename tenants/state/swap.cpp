#include "tenants/state/swap.h"

#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "sys/xattrs.h"
#include "tenants/places.h"
#include "tenants/state/disk_quota.h"
#include "tenants/state/identity.h"

namespace ranchshim::tenants {
namespace {

// The new tree's name in the restore folder says how far things have come, so each step is one rename.
constexpr const char* unpacking = "unpacking";
constexpr const char* verified = "verified";  // the old entries are being moved out
constexpr const char* arriving = "arriving";  // the new entries are being moved in
constexpr const char* emptied = "emptied";
constexpr const char* old_tree = "old";

bool stays(const sys::Path& relative) {
  return relative == state_folder || relative == lock_path || relative == restore_folder ||
         relative == logs_folder || relative == lost_and_found || relative == mount_point_mark ||
         relative == sys::Path(state_folder) / identity_file;
}

void move(const sys::Dir& from, const std::string& name, const sys::Dir& to, const std::string& new_name) {
  sys::check(::renameat(from.fd(), name.c_str(), to.fd(), new_name.c_str()), "move {}/{} to {}", from.path(),
             name, to.path());
  to.sync();
  from.sync();
}

void move_in(const sys::Dir& from, const std::string& name, const sys::Dir& to) {
  move(from, name, to, name);
}

void move_out(const sys::Dir& from, const std::string& name, const sys::Dir& to) {
  try {
    move(from, name, to, name);
  } catch (const sys::Error& error) {
    // overlayfs cannot rename a folder that came with the image.
    if (error.code() != EXDEV) {
      throw;
    }
    from.remove_tree(name);
  }
}

void move_entries(const sys::Dir& from_top, const sys::Dir& to_top, decltype(move_in)& take) {
  for (const sys::Path& folder : {sys::Path(), sys::Path(state_folder)}) {
    const sys::Dir from = from_top.subdir(folder);
    const sys::Dir to = to_top.subdir(folder);
    for (const std::string& name : from.list()) {
      if (!stays(folder / name)) {
        take(from, name, to);
      }
    }
  }
}

// First of all, and over the old one: the other commands find a tenant by its record.
void move_record(const sys::Dir& tree, const sys::Dir& root) {
  const std::string name(identity_file);
  if (const sys::Dir state_dir = tree.subdir(state_folder); state_dir.stat(name)) {
    move(state_dir, name, root.subdir(state_folder), name);
  }
}

void copy_attributes(const sys::Dir& from, const sys::Dir& to) {
  const struct stat status = from.stat(".").value();
  sys::check(::fchown(to.fd(), status.st_uid, status.st_gid), "set the owner of {}", to.path());
  sys::check(::fchmod(to.fd(), status.st_mode & ALLPERMS), "set the mode of {}", to.path());
  sys::write_xattrs(to, ".", sys::read_xattrs(from, "."));
  to.sync();
}

void swap_in(const sys::Dir& work, const sys::Dir& root) {
  if (const auto tree = work.subdir_if_exists(verified)) {
    // Nothing can be moved into a project from outside it.
    release_disk_quota(root);
    move_record(*tree, root);
    move_entries(root, work.subdir(old_tree), move_out);
    move(work, verified, work, arriving);
  }
  if (const auto tree = work.subdir_if_exists(arriving)) {
    move_entries(*tree, root, move_in);
    copy_attributes(*tree, root);
    move(work, arriving, work, emptied);
  }
}

void remove_work(const sys::Dir& root) {
  root.subdir(state_folder).remove_tree(sys::Path(restore_folder).filename());
}

}  // namespace

bool holds_data(const sys::Dir& root) {
  const std::vector<std::string> names = root.list();
  return root.stat(sys::Path(state_folder) / identity_file) || root.stat(private_folder) ||
         !std::all_of(names.begin(), names.end(), stays);
}

sys::Dir begin_restore(const sys::Dir& root) {
  remove_work(root);
  const sys::Dir work = root.make_subdir(restore_folder, 0700);
  // Or every restored file would inherit it.
  ::fremovexattr(work.fd(), "system.posix_acl_default");
  // Now, so that the swap needs no room on a full disk.
  work.make_subdir(sys::Path(old_tree) / state_folder, 0700);
  return work.make_subdir(unpacking, 0700);
}

void commit_restore(const sys::Dir& root) {
  const sys::Dir work = root.subdir(restore_folder);
  sys::check(::syncfs(work.fd()), "sync the restored files in {}", root.path());
  move(work, unpacking, work, verified);
}

bool is_swapping(const sys::Dir& root) {
  const auto work = root.subdir_if_exists(restore_folder);
  return work && (work->stat(verified) || work->stat(arriving));
}

void settle_restore(const sys::Dir& root) {
  if (const auto work = root.subdir_if_exists(restore_folder)) {
    try {
      swap_in(*work, root);
    } catch (const sys::Error& error) {
      throw sys::Error(fmt::format("the restore of {} is unfinished: {}", root.path(), error.what()),
                       "nothing is lost: mend that, and the next run, backup or restore finishes it",
                       error.code());
    }
    remove_work(root);
  }
}

}  // namespace ranchshim::tenants
