#include "tenants/state/data_dir.h"

#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "sys/files.h"
#include "sys/mountinfo.h"
#include "sys/xattrs.h"
#include "tenants/places.h"
#include "tenants/state/disk_quota.h"
#include "tenants/state/prior_entries.h"
#include "tenants/state/swap.h"
#include "tenants/state/volume_choices.h"

namespace ranchshim::tenants {
namespace {

// Their names in the .ranchshim folder.
constexpr const char* lock_file = &lock_path[state_folder.size() + 1];
constexpr const char* removal_mark = &removal_mark_path[state_folder.size() + 1];

// For a handler: gives the two faults of a volume their remedies.
[[noreturn]] void rethrow_with_remedy(const sys::Error& error) {
  if (error.code() == ENOSPC || error.code() == EDQUOT) {
    throw error.with_hint("free space on that volume, or enlarge it; nothing was lost");
  }
  if (error.code() == EROFS) {
    throw error.with_hint("mount it read-write; if it turned read-only by itself, dmesg says why");
  }
  throw error;
}

sys::FileLock lock_or_refuse(const sys::Dir& root, const sys::Dir& state_dir, DataDir::Term term) {
  if (auto lock = sys::FileLock::try_acquire(state_dir, lock_file, term)) {
    return std::move(*lock);
  }
  if (sys::find_lock(state_dir, lock_file) == DataDir::Term::brief) {
    throw sys::Error(fmt::format("the data directory {} is in use by a backup", root.path()),
                     "wait until that is over", EAGAIN);
  }
  const auto holder = peek_identity(root.path());
  throw sys::Error(fmt::format("the data directory {} is in use by {}", root.path(),
                               holder ? fmt::format("tenant \"{}\"", holder->name) : "another ranchshim"),
                   "stop that tenant first, or give this one another storage.data_dir", EBUSY)
      .about("storage.data_dir");
}

// Assembled under another name, so that a start that is cut short leaves no half-seeded folder.
void seed(const sys::Dir& parent, const std::string& name, const sys::Path& source) {
  const std::string draft_name = name + ".new";
  parent.remove_tree(draft_name);
  const sys::Dir draft = parent.make_subdir(draft_name, 0755);
  for (const std::string& entry : sys::Dir::open(source).list()) {
    if (const auto status = sys::stat_path(source / entry); status && S_ISREG(status->st_mode)) {
      draft.replace(entry, sys::read_file(source / entry), status->st_mode & ACCESSPERMS,
                    sys::Durability::synced);
    }
  }
  sys::check(::renameat(parent.fd(), draft_name.c_str(), parent.fd(), name.c_str()), "create {}/{}",
             parent.path(), name);
  parent.sync();
}

void make_source(const sys::Dir& root, const Mount& mount) {
  if (root.subdir_if_exists(mount.source)) {
    return;
  }
  const sys::Dir parent = root.make_subdir(mount.source.parent_path(), 0755);
  if (mount.seed && sys::stat_path(*mount.seed)) {
    seed(parent, mount.source.filename(), *mount.seed);
    return;
  }
  const sys::Dir made = parent.make_subdir(mount.source.filename(), mount.mode);
  sys::check(::fchmod(made.fd(), mount.mode), "set the mode of {}", made.path());
}

void remove_all_but(const sys::Dir& dir, const std::vector<std::string>& kept) {
  for (const std::string& name : dir.list()) {
    if (std::find(kept.begin(), kept.end(), name) == kept.end()) {
      dir.remove_tree(name);
    }
  }
}

// As if it were new.
void empty_folder(const sys::Dir& folder, mode_t mode) {
  remove_all_but(folder, {});
  // An overlay notes its lower layer there, and refuses another.
  for (const auto& [name, value] : sys::read_xattrs(folder, ".")) {
    ::fremovexattr(folder.fd(), name.c_str());
  }
  const struct stat status = folder.stat(".").value();
  if (status.st_uid != 0 || status.st_gid != 0 || (status.st_mode & ALLPERMS) != mode) {
    sys::check(::fchown(folder.fd(), 0, 0), "set the owner of {}", folder.path());
    sys::check(::fchmod(folder.fd(), mode), "set the mode of {}", folder.path());
  }
}

// The folders themselves stay, even those that this run does without: on a full disk they could not be made
// again.
void empty_scratch(const sys::Dir& root, const MountPlan& mounts) {
  std::map<sys::Path, mode_t> needed;
  for (const Mount& mount : mounts.covers) {
    needed[mount.source] = mount.mode;
  }
  if (mounts.root == Root::overlay) {
    needed.insert({{overlay_upper(), 0755}, {overlay_work(), 0700}});
  }
  const auto is_folder = [&](const sys::Path& path) {
    const auto status = root.stat(path);
    return status && S_ISDIR(status->st_mode);
  };
  if (!is_folder(scratch_folder)) {
    root.subdir(state_folder).remove_tree(sys::Path(scratch_folder).filename());
    return;
  }
  const sys::Dir scratch = root.subdir(scratch_folder);
  for (const std::string& name : scratch.list()) {
    if (const sys::Path path = sys::Path(scratch_folder) / name; is_folder(path)) {
      empty_folder(scratch.subdir(name), needed.contains(path) ? needed.at(path) : 0700);
    } else {
      scratch.remove_tree(name);
    }
  }
}

}  // namespace

DataDir::DataDir(sys::Dir root, sys::Dir state_dir, Term term)
    : root_(std::move(root)),
      state_dir_(std::move(state_dir)),
      lock_(lock_or_refuse(root_, state_dir_, term)) {
  // Where there is no older data, what a killed restore left is the only sign that data was meant to be here.
  if (is_swapping(root_) || (root_.stat(restore_folder) && holds_data(root_))) {
    settle_restore(root_);
  }
}

bool DataDir::finish_swap(const sys::Path& path) {
  const auto root = sys::Dir::open_if_exists(path);
  return root && is_swapping(*root) && lock_existing(path);
}

std::optional<DataDir> DataDir::lock_existing(const sys::Path& path, Term term) try {
  auto root = sys::Dir::open_if_exists(path);
  auto state_dir = root ? root->subdir_if_exists(state_folder) : std::nullopt;
  if (!state_dir) {
    return std::nullopt;
  }
  return DataDir(std::move(*root), std::move(*state_dir), term);
} catch (const sys::Error& error) {
  rethrow_with_remedy(error);
}

bool DataDir::is_locked(const sys::Path& path) {
  return sys::is_locked(sys::Dir::open(path), sys::Path(state_folder) / lock_file);
}

std::optional<DataDir::Term> DataDir::find_lock(const sys::Path& path) try {
  return sys::find_lock(sys::Dir::open(path), lock_path);
} catch (const sys::Error&) {
  return std::nullopt;
}

DataDir DataDir::create(const sys::Path& path) try {
  sys::make_directories(path, 0755);
  sys::Dir root = sys::Dir::open(path);
  sys::Dir state_dir = root.make_subdir(state_folder, 0700);
  // The record is only as durable as the folders that lead to it.
  root.sync();
  sys::Dir::open(path.parent_path()).sync();
  return {std::move(root), std::move(state_dir)};
} catch (const sys::Error& error) {
  rethrow_with_remedy(error);
}

void DataDir::require_whole() const {
  if (state_dir_.stat(removal_mark)) {
    throw sys::Error(fmt::format("the data directory {} is half removed", root_.path()),
                     fmt::format("finish that with: ranchshim remove NAME --data-dir {}", root_.path()));
  }
  if (root_.stat(restore_folder)) {
    throw sys::Error(
        fmt::format("a restore into {} was cut short, and there is no older data", root_.path()),
        fmt::format("restore again; or, to start empty, delete {}", root_.path() / restore_folder));
  }
}

void DataDir::save(const Identity& identity) const try {
  const std::string record = serialize(identity);
  if (state_dir_.read_if_exists(identity_file) != record) {
    state_dir_.replace(std::string(identity_file), record, 0600, sys::Durability::synced);
  }
} catch (const sys::Error& error) {
  rethrow_with_remedy(error);
}

void DataDir::save(const VolumeChoices& choices) const try {
  save_volume_choices(state_dir_, choices);
} catch (const sys::Error& error) {
  rethrow_with_remedy(error);
}

void DataDir::require_at(const sys::Path& path) const {
  const struct stat locked = state_dir_.stat(".").value();
  const auto there = sys::stat_path(path / state_folder);
  if (!there || there->st_dev != locked.st_dev || there->st_ino != locked.st_ino) {
    throw sys::Error(fmt::format("{} is no longer the data directory that this launcher has locked", path),
                     "put that directory or its volume back; or, to run on what is there now, stop the "
                     "launcher and start a new one");
  }
}

void DataDir::prepare(const MountPlan& mounts) const try {
  require_at(mounts.data_dir);
  empty_scratch(root_, mounts);
  // A tenant that is full must still get the folders that it starts with.
  apply_disk_quota(root_, std::nullopt);
  for (const Mount& mount : mounts.covers) {
    if (mount.kind == Mount::Kind::stored) {
      make_source(root_, mount);
    }
  }
  for (const auto& [path, content] : mounts.first_files) {
    if (!root_.stat(path)) {
      root_.make_subdir(path.parent_path(), 0755)
          .replace(path.filename(), content, 0600, sys::Durability::synced);
    }
  }
  if (mounts.root == Root::overlay) {
    const sys::Dir upper = root_.make_subdir(overlay_upper(), 0755);
    // The upper layer's own mode becomes that of the tenant's root, whatever our umask is.
    sys::check(::fchmod(upper.fd(), 0755), "set the mode of {}", upper.path());
    root_.make_subdir(overlay_work(), 0700);
  }
  apply_disk_quota(root_, mounts.disk_limit);
  leave_room_to_start(root_, mounts.disk_limit);
} catch (const sys::Error& error) {
  rethrow_with_remedy(error);
}

void DataDir::destroy(bool keep_directory, std::vector<std::string> kept) && {
  const sys::Path path = root_.path();
  const bool is_shared = !kept.empty();
  const auto is_in_kept = [&](const sys::Path& point) {
    return std::ranges::any_of(kept,
                               [&](const std::string& name) { return sys::is_within(point, path / name); });
  };
  for (const sys::MountEntry& mount : sys::read_mountinfo()) {
    if (mount.point == path) {
      keep_directory = true;
    } else if (sys::is_within(mount.point, path) && !is_in_kept(mount.point)) {
      throw sys::Error(fmt::format("cannot remove {}: {} is a mount point", path, mount.point),
                       "unmount it first; nothing was removed");
    }
  }
  // An empty file, so that a full volume can be removed too. The record goes last: it names the tenant.
  static_cast<void>(state_dir_.open_file(removal_mark, O_WRONLY | O_CREAT, 0600));
  state_dir_.sync();
  release_disk_quota(root_);
  kept.emplace_back(state_folder);
  remove_all_but(root_, kept);
  remove_all_but(state_dir_, {lock_file, removal_mark, std::string(identity_file), prior_entries_file});
  state_dir_.remove_tree(std::string(identity_file));
  state_dir_.remove_tree(prior_entries_file);
  state_dir_.remove_tree(removal_mark);
  if (is_shared) {
    root_.remove_tree(std::string(state_folder));
    return;
  }
  if (keep_directory) {
    return;
  }
  // While its path leads to it the lock must stay, or a launcher could lock a second file of that name.
  const sys::Dir parent = sys::Dir::open(path.parent_path());
  const std::string husk = fmt::format(".removed-{}", new_machine_id());
  sys::check(::renameat(parent.fd(), path.filename().c_str(), parent.fd(), husk.c_str()), "remove {}", path);
  parent.remove_tree(husk);
}

}  // namespace ranchshim::tenants
