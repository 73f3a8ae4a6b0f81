#include "tenants/backup/walk.h"

#include <algorithm>
#include <array>

#include "tenants/backup/entry.h"
#include "tenants/backup/selection.h"

namespace ranchshim::tenants {
namespace {

class Walk {
 public:
  Walk(const DatastoreCopy* live, const std::function<void(const FoundFile&)>& visit)
      : live_(live), visit_(visit) {}

  // It does enter mounts: only the operator can put one here, and may well keep etcd on it.
  void visit_entry(const sys::Dir& dir, const std::string& name, const sys::Path& relative,
                   std::size_t depth) {
    FoundFile found{relative, sys::normal(dir.path() / name)};
    std::optional<sys::Dir> folder;
    std::vector<std::string> names;
    try {
      if (!take_copy(found) && !inspect(dir, name, found)) {
        return;
      }
      if (S_ISDIR(found.status.st_mode)) {
        folder = dir.subdir(name);
        names = names_in(*folder, relative);
      }
    } catch (const sys::Error& error) {
      // It was deleted, or something of another kind has taken its name.
      if (std::ranges::count(std::array{ENOENT, ENOTDIR, ELOOP, EINVAL}, error.code()) == 0) {
        throw;
      }
      if (live_ == nullptr) {
        throw changed_during_backup(found.path);
      }
      return;
    }
    visit_(found);
    if (folder && depth >= max_backup_depth) {
      throw sys::Error(fmt::format("cannot back up {}: it is {} folders deep", found.path, depth),
                       "remove that folder, or move it up");
    }
    for (const std::string& entry : names) {
      if (!is_bookkeeping(relative / entry) && !is_rebuilt(relative / entry)) {
        visit_entry(*folder, entry, relative / entry, depth + 1);
      }
    }
  }

  [[nodiscard]] std::size_t copies_taken() const { return copies_taken_; }

 private:
  [[nodiscard]] std::vector<std::string> names_in(const sys::Dir& folder, const sys::Path& relative) const {
    std::vector<std::string> names = folder.list();
    if (live_ != nullptr) {
      for (const auto& [path, file] : live_->files()) {
        if (path.parent_path() == relative && std::ranges::count(names, path.filename().native()) == 0) {
          names.push_back(path.filename());
        }
      }
    }
    return names;
  }

  bool take_copy(FoundFile& found) {
    if (live_ == nullptr || !live_->files().contains(found.relative)) {
      return false;
    }
    const DatastoreCopy::File& copy = live_->files().at(found.relative);
    found.status = copy.status;
    found.content = sys::Fd::duplicate(copy.content.get());
    found.is_copy = true;
    found.xattrs = copy.xattrs;
    ++copies_taken_;
    return true;
  }

  // False for what no backup holds: a socket, or a file of the datastore that is younger than the copy.
  bool inspect(const sys::Dir& dir, const std::string& name, FoundFile& found) const {
    const auto status = dir.stat(name);
    const bool is_regular = status && S_ISREG(status->st_mode);
    auto content = is_regular ? dir.open_regular_if_exists(name) : std::nullopt;
    if (!status || (is_regular && !content)) {
      throw sys::Error::system(ENOENT, "read it");
    }
    if (S_ISSOCK(status->st_mode) || (is_regular && live_ != nullptr && live_->covers(found.relative))) {
      return false;
    }
    found.status = *status;
    if (content) {
      found.content = std::move(*content);
      sys::check(::fstat(found.content.get(), &found.status), "inspect {}", found.path);
    }
    found.symlink = S_ISLNK(status->st_mode) ? dir.read_link(name).native() : "";
    found.xattrs = sys::read_xattrs(dir, name);
    return true;
  }

  const DatastoreCopy* live_;
  const std::function<void(const FoundFile&)>& visit_;
  std::size_t copies_taken_ = 0;
};

}  // namespace

sys::Error changed_during_backup(const sys::Path& path) {
  return sys::Error(fmt::format("cannot back up {}: it changed while it was read", path),
                    "stop whatever else writes to the data directory, a sidecar say");
}

void walk_backup(const sys::Dir& root, const DatastoreCopy* live,
                 const std::function<void(const FoundFile&)>& visit) {
  Walk walk(live, visit);
  walk.visit_entry(root, ".", {}, 0);
  if (live != nullptr && walk.copies_taken() != live->files().size()) {
    throw sys::Error("the datastore's folder was moved during the backup", "make the backup again");
  }
}

}  // namespace ranchshim::tenants
