#include "tenants/backup/tree_builder.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "tenants/backup/compression.h"
#include "tenants/backup/manifest.h"
#include "tenants/backup/selection.h"

namespace ranchshim::tenants {
namespace {

// Relative to the data directory.
sys::Path vetted(const std::string& path) {
  const sys::Path parts(path);
  if (sys::normal(parts).native() != path || !path.starts_with(std::string(data_entry) + '/')) {
    throw BadArchive(fmt::format("its path {} leaves the data directory", path));
  }
  sys::Path relative = parts.lexically_relative(data_entry);
  if (is_bookkeeping(relative)) {
    throw BadArchive(fmt::format("it holds {}, which no backup does", path));
  }
  return relative;
}

// The owner goes first, since a change of owner clears setuid bits and file capabilities.
void set_attributes(const sys::Dir& dir, const std::string& name, const Entry& entry) {
  sys::check(::fchownat(dir.fd(), name.c_str(), entry.owner, entry.group, AT_SYMLINK_NOFOLLOW),
             "set the owner of {}", entry.path);
  if (!S_ISLNK(entry.mode)) {
    sys::check(::fchmodat(dir.fd(), name.c_str(), entry.mode & ALLPERMS, 0), "set the mode of {}",
               entry.path);
  }
  sys::write_xattrs(dir, name, entry.xattrs);
  const std::array times{timespec{0, UTIME_OMIT}, entry.modified};
  sys::check(::utimensat(dir.fd(), name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW), "set the time of {}",
             entry.path);
}

int created(int result, const Entry& entry) {
  if (result < 0 && errno == EEXIST) {
    throw BadArchive(fmt::format("it holds {} twice", entry.path));
  }
  return sys::check(result, "create {}", entry.path);
}

}  // namespace

TreeBuilder::TreeBuilder(const sys::Dir& top, Entry top_entry) {
  open_.push_back({top.subdir("."), std::move(top_entry)});
}

void TreeBuilder::add(const Entry& entry, const std::function<void(int fd)>& fill) {
  const std::string name = vetted(entry.path).filename();
  const sys::Dir& parent = parent_of(entry);
  if (!entry.hard_link.empty()) {
    make_hard_link(parent, name, entry);
    return;
  }
  if (S_ISDIR(entry.mode)) {
    created(::mkdirat(parent.fd(), name.c_str(), 0700), entry);
    open_.push_back({parent.subdir(name), entry});
    return;
  }
  if (S_ISREG(entry.mode)) {
    const sys::Fd file(
        created(::openat(parent.fd(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), entry));
    fill(file.get());
  } else if (S_ISLNK(entry.mode)) {
    created(::symlinkat(entry.symlink.c_str(), parent.fd(), name.c_str()), entry);
  } else {
    created(::mknodat(parent.fd(), name.c_str(), entry.mode & S_IFMT, entry.device), entry);
  }
  set_attributes(parent, name, entry);
}

void TreeBuilder::finish() {
  while (!open_.empty()) {
    close_folder();
  }
}

const sys::Dir& TreeBuilder::parent_of(const Entry& entry) {
  const std::string_view parent = std::string_view(entry.path).substr(0, entry.path.rfind('/'));
  while (open_.back().entry.path != parent) {
    if (open_.size() == 1) {
      throw BadArchive(fmt::format("its path {} does not lie in a folder that it has just made", entry.path));
    }
    close_folder();
  }
  if (open_.size() > max_backup_depth) {
    throw BadArchive(fmt::format("it is more than {} folders deep", max_backup_depth));
  }
  return open_.back().dir;
}

// A folder gets its attributes last: making its contents would change its time, and they would inherit its
// default ACL.
void TreeBuilder::close_folder() {
  set_attributes(open_.back().dir, ".", open_.back().entry);
  open_.pop_back();
}

void TreeBuilder::make_hard_link(const sys::Dir& parent, const std::string& name, const Entry& entry) const {
  const sys::Path target = vetted(entry.hard_link);
  const sys::Dir folder = open_.front().dir.subdir(target.parent_path());
  created(::linkat(folder.fd(), target.filename().c_str(), parent.fd(), name.c_str(), 0), entry);
}

}  // namespace ranchshim::tenants
