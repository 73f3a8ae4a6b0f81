#include "tenants/backup/datastore_copy.h"

#include <fcntl.h>
#include <unistd.h>
#include <algorithm>
#include <ctime>

#include "sys/error.h"
#include "tenants/backup/entry.h"
#include "tenants/places.h"
#include "tenants/state/identity.h"

namespace ranchshim::tenants {
namespace {

constexpr std::size_t compared_block = std::size_t{128} << 10U;

// On the tenant's volume: /tmp may be memory, and a datastore may be gigabytes.
sys::Fd make_nameless_file(const sys::Dir& root) {
  const sys::Dir folder = root.subdir(state_folder);
  const std::string name = "copy-" + new_machine_id();
  sys::Fd file = folder.open_file(name, O_RDWR | O_CREAT | O_EXCL, 0600);
  folder.remove_tree(name);
  return file;
}

off_t next_data(const sys::Fd& file, off_t position, off_t end) {
  const off_t found = ::lseek(file.get(), position, SEEK_DATA);
  return found >= 0 ? found : errno == ENXIO ? end : position;
}

// Past the end there are zeros.
void read_block(const sys::Fd& file, off_t position, std::string& block, const sys::Path& name) {
  const ssize_t size = sys::check(::pread(file.get(), block.data(), block.size(), position), "read {}", name);
  std::fill(block.begin() + size, block.end(), '\0');
}

// etcd sets 64 MB aside for each log segment. Those holes are passed over.
void copy_differences(const sys::Fd& source, const sys::Fd& copy, off_t size, const sys::Path& name) {
  sys::check(::ftruncate(copy.get(), size), "copy {}", name);
  std::string theirs;
  std::string ours;
  for (off_t position = 0;
       (position = std::min(next_data(source, position, size), next_data(copy, position, size))) < size;
       position += std::ssize(theirs)) {
    theirs.resize(std::min(compared_block, static_cast<std::size_t>(size - position)));
    ours.resize(theirs.size());
    read_block(source, position, theirs, name);
    read_block(copy, position, ours, name);
    if (theirs != ours) {
      sys::check(::lseek(copy.get(), position, SEEK_SET), "copy {}", name);
      sys::write_all(copy.get(), theirs, fmt::format("a copy of {}", name));
    }
  }
}

bool is_same_version(const struct stat& one, const struct stat& other) {
  return one.st_ino == other.st_ino && one.st_size == other.st_size &&
         one.st_ctim.tv_sec == other.st_ctim.tv_sec && one.st_ctim.tv_nsec == other.st_ctim.tv_nsec;
}

}  // namespace

void DatastoreCopy::catch_up(std::set<sys::Path> places) {
  places_ = std::move(places);
  std::map<sys::Path, File> found;
  for (const sys::Path& place : places_) {
    gather(place, 0, found);
  }
  files_ = std::move(found);
}

bool DatastoreCopy::covers(const sys::Path& relative) const {
  return std::ranges::any_of(places_,
                             [&](const sys::Path& place) { return sys::is_within(relative, place); });
}

void DatastoreCopy::gather(const sys::Path& relative, std::size_t depth, std::map<sys::Path, File>& found) {
  const auto status = found.contains(relative) ? std::nullopt : root_.stat(relative);
  if (const auto folder = status && S_ISDIR(status->st_mode) && depth < max_backup_depth
                              ? root_.subdir_if_exists(relative)
                              : std::nullopt) {
    for (const std::string& name : folder->list()) {
      gather(relative / name, depth + 1, found);
    }
  }
  const auto source =
      status && S_ISREG(status->st_mode) ? root_.open_regular_if_exists(relative) : std::nullopt;
  if (!source) {
    return;
  }
  auto earlier = files_.extract(relative);
  File file = earlier ? std::move(earlier.mapped()) : File{make_nameless_file(root_)};
  if (!file.had_settled || !is_same_version(file.status, *status)) {
    file.status = *status;
    file.status.st_nlink = 1;
    file.had_settled = status->st_ctim.tv_sec + 2 < std::time(nullptr);
    copy_differences(*source, file.content, status->st_size, root_.path() / relative);
    try {
      file.xattrs = sys::read_xattrs(root_.subdir(relative.parent_path()), relative.filename());
    } catch (const sys::Error& error) {
      if (error.code() != ENOENT) {
        throw;
      }
    }
  }
  found.emplace(relative, std::move(file));
}

}  // namespace ranchshim::tenants
