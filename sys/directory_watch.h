// Tells of changes to the entries of directories. It uses dnotify, which unlike inotify has no per-user limit
// on instances, and those are what a node with many tenants runs out of first.
#pragma once

#include <map>

#include "sys/fd.h"
#include "sys/path.h"

namespace ranchshim::sys {

class DirectoryWatch {
 public:
  enum class Changes { names, names_and_contents };

  // Readable once any armed watch of this process has seen a change. Empty it with read_signal().
  static Fd open_notifications();

  // Each directory above `path` that exists, so that the path cannot come to lead elsewhere unseen. Contents
  // count only in the nearest.
  void add_ancestors(const Path& path, Changes changes = Changes::names);
  // For one notification from each directory. It touches no disk. False where the kernel has no dnotify.
  [[nodiscard]] bool arm() const;

 private:
  struct Watched {
    Fd directory;
    unsigned events = 0;
  };

  std::map<Path, Watched> watched_;
};

}  // namespace ranchshim::sys
