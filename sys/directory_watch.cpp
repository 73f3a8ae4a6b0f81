#include "sys/directory_watch.h"

#include <fcntl.h>

#include <csignal>

#include "sys/process.h"

namespace ranchshim::sys {

Fd DirectoryWatch::open_notifications() {
  return catch_signals({SIGIO});
}

void DirectoryWatch::add_ancestors(const Path& path, Changes changes) {
  unsigned events = DN_CREATE | DN_DELETE | (changes == Changes::names_and_contents ? DN_MODIFY : 0);
  for (Path above = path; above.has_relative_path(); events = DN_CREATE | DN_DELETE) {
    above = above.parent_path();
    Watched& watched = watched_[above];
    watched.events |= events;
    if (!watched.directory) {
      watched.directory = Fd(::open(above.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    }
  }
}

bool DirectoryWatch::arm() const {
  bool is_armed = true;
  for (const auto& [path, watched] : watched_) {
    is_armed &= !watched.directory || ::fcntl(watched.directory.get(), F_NOTIFY, watched.events) == 0;
  }
  return is_armed;
}

}  // namespace ranchshim::sys
