// The directory that `up` was started in, which may be deleted or made anew while `up` runs.
#pragma once

#include <optional>

#include "sys/path.h"

namespace ranchshim::shim {

class StartDirectory {
 public:
  StartDirectory();

  // A path that means the same without the directory. Its symlinks stay, since they may be pointed elsewhere
  // before a reload.
  [[nodiscard]] sys::Path absolute(const sys::Path& path) const;
  // For a child of `up`: enters the directory that has the name now, if there is one.
  void enter() const;

 private:
  std::optional<sys::Path> path_;
};

}  // namespace ranchshim::shim
