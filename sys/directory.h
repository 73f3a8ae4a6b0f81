// An open directory. Paths beneath it are resolved one name at a time and follow no symlink, so
// whoever controls its contents cannot send us elsewhere.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sys/error.h"
#include "sys/fd.h"
#include "sys/path.h"

namespace ranchshim::sys {

enum class Durability { cached, synced };

class Dir {
 public:
  // The path of the directory itself is trusted, and may hold symlinks.
  static Dir open(const Path& path);
  static std::optional<Dir> open_if_exists(const Path& path);

  [[nodiscard]] int fd() const noexcept { return fd_.get(); }
  [[nodiscard]] const Path& path() const noexcept { return path_; }

  // Every `relative` below is free of "..". A symlink anywhere in it is an error (ELOOP).
  [[nodiscard]] Dir subdir(const Path& relative) const;
  [[nodiscard]] std::optional<Dir> subdir_if_exists(const Path& relative) const;
  // Opens the folder, making what is missing with `mode`.
  Dir make_subdir(const Path& relative, mode_t mode) const;

  [[nodiscard]] Fd open_file(const Path& relative, int flags, mode_t mode = 0) const;
  // Opens a regular file for reading. Any other kind is an error: a FIFO would block us for ever.
  [[nodiscard]] std::optional<Fd> open_regular_if_exists(const Path& relative) const;
  [[nodiscard]] std::string read(const Path& relative, std::size_t limit = default_read_limit) const;
  [[nodiscard]] std::optional<std::string> read_if_exists(const Path& relative,
                                                          std::size_t limit = default_read_limit) const;
  // Writes to a file that exists, as those of a cgroup do.
  void write(const Path& relative, std::string_view data) const;
  // Readers see the old content or the new, never a part. One writer at a time.
  void replace(const std::string& name, std::string_view data, mode_t mode, Durability durability) const;
  void sync() const;

  // These two describe a final symlink instead of refusing it.
  [[nodiscard]] std::optional<struct stat> stat(const Path& relative) const;
  [[nodiscard]] Path read_link(const std::string& name) const;
  // Sorted, without "." and "..".
  [[nodiscard]] std::vector<std::string> list() const;
  // Removes a file or a whole tree, if it is there. It enters no mount: meeting one is an error (EBUSY).
  void remove_tree(const std::string& name) const;

 private:
  Dir(Fd fd, Path path) : fd_(std::move(fd)), path_(std::move(path)) {}

  [[nodiscard]] std::optional<Fd> open_beneath(const Path& relative, int flags, mode_t mode) const;
  [[nodiscard]] Error missing(const Path& relative) const;

  Fd fd_;
  Path path_;
};

}  // namespace ranchshim::sys
