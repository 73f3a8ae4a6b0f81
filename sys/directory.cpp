#include "sys/directory.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <memory>

#include "sys/files.h"

namespace ranchshim::sys {
namespace {

bool is_symlink(int parent, const Path& name) {
  struct stat status {};
  return ::fstatat(parent, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode);
}

}  // namespace

Dir Dir::open(const Path& path) {
  return {sys::open_file(path, O_RDONLY | O_DIRECTORY), path};
}

std::optional<Dir> Dir::open_if_exists(const Path& path) {
  Fd fd(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!fd && errno == ENOENT) {
    return std::nullopt;
  }
  check(fd.get(), "open {}", path);
  return Dir(std::move(fd), path);
}

std::optional<Fd> Dir::open_beneath(const Path& relative, int flags, mode_t mode) const {
  const Path names = relative.empty() ? "." : normal(relative);
  if (names.is_absolute() || *names.begin() == "..") {
    throw Error(fmt::format("cannot open {}: it leaves {}", relative, path_), {}, EXDEV);
  }
  Fd current;
  for (auto name = names.begin(); name != names.end(); ++name) {
    const int parent = current ? current.get() : fd();
    const int step_flags = std::next(name) == names.end() ? flags : O_PATH | O_DIRECTORY;
    Fd next(::openat(parent, name->c_str(), step_flags | O_NOFOLLOW | O_CLOEXEC | O_NOCTTY, mode));
    if (!next) {
      const int code = errno;
      if (code == ENOENT) {
        return std::nullopt;
      }
      if (is_symlink(parent, *name)) {
        throw Error(fmt::format("cannot open {}: {} is a symlink", path_ / names, *name),
                    "no symlink is followed there: put a real file or folder in its place", ELOOP);
      }
      throw Error::system(code, fmt::format("open {}", path_ / names));
    }
    current = std::move(next);
  }
  return current;
}

Error Dir::missing(const Path& relative) const {
  return Error::system(ENOENT, fmt::format("open {}", path_ / relative));
}

Dir Dir::subdir(const Path& relative) const {
  return {open_file(relative, O_RDONLY | O_DIRECTORY), normal(path_ / relative)};
}

std::optional<Dir> Dir::subdir_if_exists(const Path& relative) const {
  auto fd = open_beneath(relative, O_RDONLY | O_DIRECTORY, 0);
  if (!fd) {
    return std::nullopt;
  }
  return Dir(std::move(*fd), normal(path_ / relative));
}

Dir Dir::make_subdir(const Path& relative, mode_t mode) const {
  if (auto existing = subdir_if_exists(relative)) {
    return std::move(*existing);
  }
  if (relative.has_parent_path()) {
    return make_subdir(relative.parent_path(), mode).make_subdir(relative.filename(), mode);
  }
  if (::mkdirat(fd(), relative.c_str(), mode) < 0 && errno != EEXIST) {
    check(-1, "create {}/{}", path_, relative);
  }
  return subdir(relative);
}

Fd Dir::open_file(const Path& relative, int flags, mode_t mode) const {
  auto fd = open_beneath(relative, flags, mode);
  if (!fd) {
    throw missing(relative);
  }
  return std::move(*fd);
}

std::optional<Fd> Dir::open_regular_if_exists(const Path& relative) const {
  const auto require_regular = [&](const struct stat& status) {
    if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) {
      throw Error(fmt::format("cannot read {}: it is not a regular file", path_ / relative), {}, EINVAL);
    }
  };
  // Look first, since opening a device can set it off; and again, since the file may have been swapped.
  auto status = stat(relative);
  if (!status) {
    return std::nullopt;
  }
  require_regular(*status);
  auto file = open_beneath(relative, O_RDONLY | O_NONBLOCK, 0);
  if (file) {
    check(::fstat(file->get(), &*status), "inspect {}/{}", path_, relative);
    require_regular(*status);
  }
  return file;
}

std::string Dir::read(const Path& relative, std::size_t limit) const {
  auto data = read_if_exists(relative, limit);
  if (!data) {
    throw missing(relative);
  }
  return std::move(*data);
}

std::optional<std::string> Dir::read_if_exists(const Path& relative, std::size_t limit) const {
  const auto file = open_regular_if_exists(relative);
  if (!file) {
    return std::nullopt;
  }
  return read_all(file->get(), (path_ / relative).native(), limit);
}

void Dir::write(const Path& relative, std::string_view data) const {
  write_all(open_file(relative, O_WRONLY).get(), data, (path_ / relative).native());
}

void Dir::replace(const std::string& name, std::string_view data, mode_t mode, Durability durability) const {
  const std::string draft = name + ".new";
  ::unlinkat(fd(), draft.c_str(), 0);
  try {
    const Fd file = open_file(draft, O_WRONLY | O_CREAT | O_EXCL, mode);
    check(::fchmod(file.get(), mode), "set the mode of {}/{}", path_, name);
    write_all(file.get(), data, (path_ / name).native());
    if (durability == Durability::synced) {
      check(::fsync(file.get()), "sync {}/{}", path_, name);
    }
    check(::renameat(fd(), draft.c_str(), fd(), name.c_str()), "replace {}/{}", path_, name);
  } catch (const Error&) {
    ::unlinkat(fd(), draft.c_str(), 0);
    throw;
  }
  if (durability == Durability::synced) {
    sync();
  }
}

void Dir::sync() const {
  check(::fsync(fd()), "sync {}", path_);
}

std::optional<struct stat> Dir::stat(const Path& relative) const {
  const auto file = open_beneath(relative, O_PATH, 0);
  if (!file) {
    return std::nullopt;
  }
  struct stat status {};
  check(::fstat(file->get(), &status), "inspect {}/{}", path_, relative);
  return status;
}

Path Dir::read_link(const std::string& name) const {
  std::array<char, PATH_MAX> target{};
  const ssize_t size = check(::readlinkat(fd(), name.c_str(), target.data(), target.size()),
                             "read the link {}/{}", path_, name);
  return std::string_view(target.data(), static_cast<std::size_t>(size));
}

std::vector<std::string> Dir::list() const {
  Fd own_offset = open_file(".", O_RDONLY | O_DIRECTORY);
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::fdopendir(own_offset.get()), ::closedir);
  check(stream ? own_offset.release() : -1, "list {}", path_);
  std::vector<std::string> names;
  while (true) {
    errno = 0;
    const dirent* entry = ::readdir(stream.get());
    if (entry == nullptr) {
      break;
    }
    if (const std::string_view name = entry->d_name; name != "." && name != "..") {
      names.emplace_back(name);
    }
  }
  // ENOENT: the folder was removed while we read it.
  check(errno == 0 || errno == ENOENT ? 0 : -1, "list {}", path_);
  std::sort(names.begin(), names.end());
  return names;
}

void Dir::remove_tree(const std::string& name) const {
  if (::unlinkat(fd(), name.c_str(), 0) == 0 || errno == ENOENT) {
    return;
  }
  // rmdir reports a mount point (EBUSY) before it looks at the contents. That finds bind mounts too,
  // which a comparison of device numbers would miss.
  if (errno == EISDIR && ::unlinkat(fd(), name.c_str(), AT_REMOVEDIR) == 0) {
    return;
  }
  if (errno == EBUSY) {
    throw Error(fmt::format("cannot remove {}: it is a mount point", path_ / name), "unmount it first",
                EBUSY);
  }
  check(errno == ENOTEMPTY || errno == EEXIST ? 0 : -1, "remove {}/{}", path_, name);
  const Dir child = subdir(name);
  for (const std::string& entry : child.list()) {
    child.remove_tree(entry);
  }
  check(::unlinkat(fd(), name.c_str(), AT_REMOVEDIR), "remove {}/{}", path_, name);
}

}  // namespace ranchshim::sys
