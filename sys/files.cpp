#include "sys/files.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <deque>

#include "sys/error.h"

namespace ranchshim::sys {
namespace {

// Callers skip what is absent, a cover or a check perhaps. A failing disk must not pass for that.
void require_absent(int code, const Path& path) {
  constexpr std::array absences{ENOENT, ENOTDIR, EACCES, EPERM, ELOOP, ENAMETOOLONG, ESRCH};
  if (std::ranges::count(absences, code) == 0) {
    throw Error::system(code, fmt::format("inspect {}", path));
  }
}

}  // namespace

Fd open_file(const Path& path, int flags, mode_t mode) {
  return Fd(check(::open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode), "open {}", path));
}

std::string read_file(const Path& path, std::size_t limit) {
  return read_all(open_file(path, O_RDONLY).get(), path.native(), limit);
}

std::optional<std::string> read_file_if_exists(const Path& path) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (!file && (errno == ENOENT || errno == ENOTDIR)) {
    return std::nullopt;
  }
  return read_all(check(file.get(), "open {}", path), path.native());
}

void write_file(const Path& path, std::string_view data) {
  write_all(open_file(path, O_WRONLY).get(), data, path.native());
}

Fd make_memory_file(const char* name) {
  return Fd(check(::memfd_create(name, MFD_CLOEXEC), "create a memory file"));
}

Fd make_memory_file(const char* name, std::string_view content) {
  Fd file = make_memory_file(name);
  write_all(file.get(), content, "a memory file");
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::optional<struct stat> stat_path(const Path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) < 0) {
    require_absent(errno, path);
    return std::nullopt;
  }
  return status;
}

Path nearest_existing(Path path) {
  while (path.has_relative_path() && !stat_path(path)) {
    path = path.parent_path();
  }
  return path;
}

Path real_path(const Path& path) {
  const Path absolute = std::filesystem::absolute(path);
  std::error_code failure;
  const Path resolved = std::filesystem::weakly_canonical(absolute, failure);
  if (failure) {
    require_absent(failure.value(), path);
  }
  return normal(failure ? absolute : resolved);
}

std::optional<Path> link_target(const Path& path) {
  std::error_code no_link;
  Path target = std::filesystem::read_symlink(path, no_link);
  if (no_link && no_link.value() != EINVAL) {
    require_absent(no_link.value(), path);
  }
  return no_link ? std::nullopt : std::optional(std::move(target));
}

Path follow_links(const Path& path, const std::function<std::optional<Path>(const Path&)>& link_at) {
  constexpr int max_links = 40;
  std::deque<Path> names(path.begin(), path.end());
  Path resolved;
  for (int followed = 0; !names.empty();) {
    Path next = normal(resolved / names.front());
    names.pop_front();
    if (const auto link = link_at(next)) {
      if (++followed > max_links) {
        throw Error::system(ELOOP, fmt::format("resolve {}", path));
      }
      names.insert(names.begin(), link->begin(), link->end());
    } else {
      resolved = std::move(next);
    }
  }
  return resolved;
}

void make_directories(const Path& path, mode_t mode) {
  if (const auto status = stat_path(path)) {
    if (!S_ISDIR(status->st_mode)) {
      throw Error::system(ENOTDIR, fmt::format("use {}", path));
    }
    return;
  }
  if (path.has_relative_path() && path.has_parent_path()) {
    make_directories(path.parent_path(), 0755);
  }
  if (::mkdir(path.c_str(), mode) < 0 && errno != EEXIST) {
    check(-1, "create {}", path);
  }
}

}  // namespace ranchshim::sys
