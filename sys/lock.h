// Exclusive file locks. The kernel frees one when its holder dies, and anyone can look at one
// without taking it.
#pragma once

#include <optional>
#include <string>

#include "sys/directory.h"

namespace ranchshim::sys {

class FileLock {
 public:
  // Creates the file if need be. Nothing where someone else holds it for a second.
  static std::optional<FileLock> try_acquire(const Dir& dir, const std::string& name);

 private:
  explicit FileLock(Fd file) : file_(std::move(file)) {}

  Fd file_;
};

// Whether anyone holds a FileLock, or any other fcntl lock, on the file.
bool is_locked(const Dir& dir, const Path& relative);

}  // namespace ranchshim::sys
