#include "tenants/backup/pack.h"

#include <unistd.h>
#include "tenants/backup/zeros.h"

namespace ranchshim::tenants {
namespace {

constexpr std::size_t buffer_size = std::size_t{256} << 10U;
// Past this many, the rest of a file's holes are stored as zeros.
constexpr std::size_t max_extents = 65536;

// The last one ends where the file does, and is empty if a hole comes before that.
std::vector<Extent> extents_of(int fd, std::uint64_t size) {
  const auto end = static_cast<off_t>(size);
  std::vector<Extent> extents;
  for (off_t position = 0; position < end;) {
    off_t start = ::lseek(fd, position, SEEK_DATA);
    if (start < 0) {
      start = errno == ENXIO ? end : position;
    }
    start = std::min(start, end);
    const off_t hole = extents.size() + 1 < max_extents ? ::lseek(fd, start, SEEK_HOLE) : end;
    position = hole > start ? std::min(hole, end) : end;
    extents.push_back({static_cast<std::uint64_t>(start), static_cast<std::uint64_t>(position - start)});
  }
  return extents;
}

bool is_unchanged(int fd, const Entry& entry) {
  struct stat status {};
  return ::fstat(fd, &status) == 0 && static_cast<std::uint64_t>(status.st_size) == entry.size &&
         status.st_mtim.tv_sec == entry.modified.tv_sec && status.st_mtim.tv_nsec == entry.modified.tv_nsec;
}

}  // namespace

std::uint64_t measure_backup(const sys::Dir& root, const DatastoreCopy* live) {
  std::uint64_t total = 0;
  walk_backup(root, live, [&](const FoundFile& found) {
    total += found.content ? static_cast<std::uint64_t>(found.status.st_size) /
                                 std::max<nlink_t>(found.status.st_nlink, 1)
                           : 0;
  });
  return total;
}

Packer::Packer(int fd, std::string name, const Label& label, Listener listener)
    : tar_(fd, std::move(name)),
      manifest_(serialize(label)),
      listener_(std::move(listener)),
      buffer_(buffer_size, '\0') {
  add_text(label_entry, serialize(label));
}

void Packer::add_tree(const sys::Dir& root, const DatastoreCopy* live) {
  is_live_ = live != nullptr;
  walk_backup(root, live, std::bind_front(&Packer::add, this));
}

void Packer::seal() {
  add_list();
  add_text(seal_entry, manifest_.seal());
  tar_.finish();
}

void Packer::add(const FoundFile& found) {
  const struct stat& status = found.status;
  const std::string path = sys::normal(data_entry / found.relative);
  const Entry entry{.path = path,
                    .mode = status.st_mode,
                    .owner = status.st_uid,
                    .group = status.st_gid,
                    .modified = status.st_mtim,
                    .size = S_ISREG(status.st_mode) ? static_cast<std::uint64_t>(status.st_size) : 0,
                    .device = S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode) ? status.st_rdev : 0,
                    .symlink = found.symlink,
                    .hard_link = earlier_name(path, status),
                    .xattrs = found.xattrs};
  if (entry.has_content()) {
    manifest_.add(entry, add_content(found, entry));
  } else {
    tar_.begin(entry);
    manifest_.add(entry, {});
  }
  if (manifest_.is_list_full()) {
    add_list();
  }
}

// Empty for the first name of a file.
std::string Packer::earlier_name(const std::string& path, const struct stat& status) {
  if (S_ISDIR(status.st_mode) || status.st_nlink < 2) {
    return {};
  }
  const auto [found, is_first] =
      linked_.try_emplace({status.st_dev, status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
                          Linked{path, status.st_nlink});
  std::string earlier = is_first ? "" : found->second.path;
  if (--found->second.names_to_come == 0) {
    linked_.erase(found);
  }
  return earlier;
}

// Returns the content's digest.
std::string Packer::add_content(const FoundFile& found, const Entry& entry) {
  const int file = found.content.get();
  const std::vector<Extent> extents = extents_of(file, entry.size);
  tar_.begin(entry, extents);
  sys::Digest digest;
  std::uint64_t position = 0;
  const auto take = [&](std::string_view bytes) {
    digest.add(bytes);
    tar_.write(bytes);
    position += bytes.size();
    listener_(bytes_done_ += bytes.size());
  };
  for (const auto& [offset, length] : extents) {
    for_zeros(offset - position, take);
    while (position < offset + length) {
      const std::size_t wanted = std::min<std::uint64_t>(buffer_.size(), offset + length - position);
      const ssize_t size = sys::check(::pread(file, buffer_.data(), wanted, static_cast<off_t>(position)),
                                      "read {}", found.path);
      // The header has promised this length, though the file has since shrunk.
      size == 0 ? for_zeros(wanted, take) : take({buffer_.data(), static_cast<std::size_t>(size)});
    }
  }
  if (!found.is_copy && !is_unchanged(file, entry)) {
    if (!is_live_) {
      throw changed_during_backup(found.path);
    }
    torn_files_.push_back(entry.path);
  }
  return digest.finish();
}

void Packer::add_text(std::string_view path, std::string_view text) {
  tar_.begin({.path = std::string(path),
              .mode = S_IFREG | 0600,
              .modified = {std::time(nullptr), 0},
              .size = text.size()});
  tar_.write(text);
}

void Packer::add_list() {
  if (!manifest_.list().empty()) {
    add_text(manifest_.list_entry(), manifest_.list());
    manifest_.next_list();
  }
}

}  // namespace ranchshim::tenants
