// Exclusive file locks. The kernel frees one when its holder dies, and anyone can look at one
// without taking it.
#pragma once

#include <optional>
#include <string>

#include "sys/directory.h"

namespace ranchshim::sys {

class FileLock {
 public:
  // What the holder tells those who find the file locked.
  enum class Term { indefinite, brief };

  // Creates the file if need be. Nothing where someone else holds it for a second.
  static std::optional<FileLock> try_acquire(const Dir& dir, const std::string& name,
                                             Term term = Term::indefinite);

 private:
  explicit FileLock(Fd file) : file_(std::move(file)) {}

  Fd file_;
};

// Nothing unless someone holds a FileLock, or any other fcntl lock, on the file.
std::optional<FileLock::Term> find_lock(const Dir& dir, const Path& relative);

inline bool is_locked(const Dir& dir, const Path& relative) {
  return find_lock(dir, relative).has_value();
}

}  // namespace ranchshim::sys
