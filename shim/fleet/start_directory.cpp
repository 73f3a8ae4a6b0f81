#include "shim/fleet/start_directory.h"

#include "sys/error.h"

namespace ranchshim::shim {

StartDirectory::StartDirectory() {
  std::error_code gone;
  if (sys::Path path = std::filesystem::current_path(gone); !gone) {
    path_ = std::move(path);
  }
}

sys::Path StartDirectory::absolute(const sys::Path& path) const {
  if (path.is_absolute() || path.empty()) {
    return path;
  }
  if (!path_) {
    throw sys::Error(fmt::format("cannot find {}: the current directory no longer exists", path),
                     "give an absolute path");
  }
  sys::Path result = *path_;
  auto part = path.begin();
  // Only these can be resolved as text: the directory's own path has no symlinks.
  for (; part != path.end() && (*part == "." || *part == ".."); ++part) {
    result = sys::normal(result / *part);
  }
  for (; part != path.end(); ++part) {
    result /= *part;
  }
  return result;
}

void StartDirectory::enter() const {
  if (std::error_code gone; path_) {
    std::filesystem::current_path(*path_, gone);
  }
}

}  // namespace ranchshim::shim
