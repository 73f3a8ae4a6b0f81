#include "sys/lock.h"

#include <fcntl.h>

#include "sys/retry.h"

namespace ranchshim::sys {
namespace {

struct flock whole_file() {
  struct flock range {};
  range.l_type = F_WRLCK;
  range.l_whence = SEEK_SET;
  return range;
}

}  // namespace

std::optional<FileLock> FileLock::try_acquire(const Dir& dir, const std::string& name, Term term) {
  // A killed launcher's child may hold a copy for a moment longer.
  Retry retry(std::chrono::seconds(1));
  while (true) {
    Fd file = dir.open_file(name, O_RDWR | O_CREAT, 0600);
    struct flock range = whole_file();
    // The first byte alone excludes the others just as well, and the kernel shows them the length.
    range.l_len = term == Term::brief ? 1 : 0;
    if (::fcntl(file.get(), F_OFD_SETLK, &range) < 0) {
      check(errno == EAGAIN || errno == EACCES ? 0 : -1, "lock {}/{}", dir.path(), name);
      if (retry.wait()) {
        continue;
      }
      return std::nullopt;
    }
    // The last holder may have removed the file between our open and our lock.
    struct stat held {};
    check(::fstat(file.get(), &held), "inspect {}/{}", dir.path(), name);
    if (held.st_nlink > 0) {
      return FileLock(std::move(file));
    }
  }
}

std::optional<FileLock::Term> find_lock(const Dir& dir, const Path& relative) {
  const auto file = dir.open_regular_if_exists(relative);
  if (!file) {
    return std::nullopt;
  }
  struct flock range = whole_file();
  check(::fcntl(file->get(), F_OFD_GETLK, &range), "test the lock on {}/{}", dir.path(), relative);
  if (range.l_type == F_UNLCK) {
    return std::nullopt;
  }
  return range.l_len == 1 ? FileLock::Term::brief : FileLock::Term::indefinite;
}

}  // namespace ranchshim::sys
