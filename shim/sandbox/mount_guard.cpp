#include "shim/sandbox/mount_guard.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <unistd.h>

#include <algorithm>

#include "shim/sandbox/filesystem.h"
#include "sys/files.h"
#include "sys/mounts.h"

namespace ranchshim::shim {
namespace {

const sys::MountEntry* mount_on(const sys::MountTable& table, const sys::Path& point) {
  const sys::MountEntry* const mount = sys::mount_holding(table, point);
  return mount != nullptr && mount->point == point ? mount : nullptr;
}

// The tenant may mount on top of it. The kernel gives a freed id to the next mount.
bool is_in_place(const sys::MountTable& table, const sys::MountEntry& ours) {
  const sys::MountEntry* mount = mount_on(table, ours.point);
  for (std::size_t step = 0; step < table.size() && mount != nullptr && mount->point == ours.point; ++step) {
    if (mount->id == ours.id && mount->type == ours.type) {
      return true;
    }
    const auto parent = std::ranges::find(table, mount->parent_id, &sys::MountEntry::id);
    mount = parent != table.end() ? &*parent : nullptr;
  }
  return false;
}

// Writes then fail, instead of landing in a directory that every tenant shares.
bool close_off(const sys::Path& point) try {
  sys::make_directories(point, 0755);
  sys::mount_filesystem("tmpfs", point, MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=700");
  return true;
} catch (const sys::Error&) {
  return false;
}

}  // namespace

MountGuard::MountGuard(const tenants::RunSpec& spec)
    : table_(sys::open_file("/proc/self/mountinfo", O_RDONLY)) {
  const sys::MountTable table = read_table();
  const auto guard = [&](const sys::Path& target, bool is_directory, bool is_hidden) {
    const sys::MountEntry* mount = mount_on(table, target);
    if (mount = mount != nullptr ? mount : mount_on(table, sys::real_path(target)); mount != nullptr) {
      mounts_.push_back({*mount, is_directory, is_hidden});
    }
  };
  for (const tenants::Mount& cover : spec.mounts.covers) {
    guard(cover.target, true, cover.kind == tenants::Mount::Kind::hidden);
  }
  for (const tenants::Volume& volume : spec.mounts.volumes) {
    const auto status = sys::stat_path(volume.target);
    guard(volume.target, status && S_ISDIR(status->st_mode), false);
  }
  guard_files(spec);
}

void MountGuard::guard_files(const tenants::RunSpec& spec) {
  files_.clear();
  for (const tenants::GeneratedFile& file : spec.files) {
    // The others lie where the node cannot reach them.
    if (spec.mounts.root == tenants::Root::shared && file.content &&
        !map_path(spec.mounts, file.target).cover) {
      files_.push_back({&file});
    }
  }
}

sys::MountTable MountGuard::read_table() const {
  sys::check(::lseek(table_.get(), 0, SEEK_SET), "read the mount table");
  return sys::parse_mountinfo(sys::read_all(table_.get(), "the mount table"));
}

std::vector<message::Trouble> MountGuard::check() {
  sys::MountTable table = read_table();
  // Before Linux 5.8, a table that changes while it is read can lack lines.
  if (!std::ranges::all_of(mounts_,
                           [&](const GuardedMount& mount) { return is_in_place(table, mount.entry); })) {
    table = read_table();
  }
  std::vector<message::Trouble> found;
  check_mounts(table, found);
  check_files(table, found);
  return found;
}

void MountGuard::check_mounts(const sys::MountTable& table, std::vector<message::Trouble>& found) {
  // Parents come first, and what was mounted beneath a lost one went with it.
  std::vector<sys::Path> lost;
  std::erase_if(mounts_, [&](GuardedMount& mount) {
    const sys::Path point = mount.entry.point;
    if (is_in_place(table, mount.entry)) {
      return false;
    }
    if (std::ranges::any_of(lost, [&](const sys::Path& top) { return sys::is_within(point, top); })) {
      return true;
    }
    const bool is_closed = mount.is_directory && close_off(point);
    if (const sys::MountTable now = read_table();
        is_closed && mount.is_hidden && mount_on(now, point) != nullptr) {
      mount.entry = *mount_on(now, point);
      found.push_back({fmt::format("{} had come into the tenant's sight, and is hidden again", point), ""});
      return false;
    }
    // The tenant's own mounts beneath it, such as its pods' volumes, cannot be brought back.
    lost.push_back(point);
    found.push_back({fmt::format("its mount on {} is gone", point),
                     "nothing that it had stored there is lost; do not delete, rename or mount over that "
                     "path on the node while tenants run",
                     true});
    return true;
  });
}

void MountGuard::check_files(const sys::MountTable& table, std::vector<message::Trouble>& found) {
  std::erase_if(files_, [&](GuardedFile& guarded) {
    const sys::Path& target = guarded.file->target;
    try {
      // Whoever deleted it may be about to create it, so we do not.
      const bool is_missing = !sys::link_target(target) && !sys::stat_path(target);
      if (!std::exchange(guarded.is_missing, is_missing) && is_missing) {
        found.push_back({fmt::format("the node's {} was deleted, and the tenant's with it", target),
                         "put it back, and the tenant gets its own again"});
      }
      if (!is_missing && mount_on(table, sys::real_path(target)) == nullptr) {
        mount_again(*guarded.file);
        found.push_back(
            {fmt::format("the node's {} was replaced, which took the tenant's own away; it is back", target),
             ""});
      }
      return false;
    } catch (const sys::Error& error) {
      // It was replaced once more, and that has queued another check.
      if (error.code() == ENOENT) {
        return false;
      }
      found.push_back(
          {fmt::format("its {} is gone: {}", target, error.what()), "a restart brings it back", true});
      return true;
    }
  });
}

}  // namespace ranchshim::shim
