// Files at trusted paths, such as those of /proc and /etc. Symlinks are followed; sys::Dir follows none.
#pragma once

#include <sys/stat.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "sys/fd.h"
#include "sys/path.h"

namespace ranchshim::sys {

Fd open_file(const Path& path, int flags, mode_t mode = 0);
std::string read_file(const Path& path, std::size_t limit = default_read_limit);
std::optional<std::string> read_file_if_exists(const Path& path);
// Writes to a file that exists, as the kernel's own do.
void write_file(const Path& path, std::string_view data);

// A file that is only in memory. `name` is what /proc shows.
Fd make_memory_file(const char* name);

// One that holds `content`, and is ready to be read. It carries what is too large for a packet.
Fd make_memory_file(const char* name, std::string_view content);
// Nothing where the path is missing or out of the caller's reach.
std::optional<struct stat> stat_path(const Path& path);
// The absolute path itself, or the nearest folder above it that exists.
Path nearest_existing(Path path);
// Absolute, and free of symlinks as far as the path exists and can be seen.
Path real_path(const Path& path);
// Nothing where `path` is no symlink.
std::optional<Path> link_target(const Path& path);
// Resolves an absolute path, which need not exist, with `link_at` saying which of its steps are symlinks.
Path follow_links(const Path& path, const std::function<std::optional<Path>(const Path&)>& link_at);
// Makes the missing folders: the last with `mode`, those above it with 0755.
void make_directories(const Path& path, mode_t mode);

}  // namespace ranchshim::sys
