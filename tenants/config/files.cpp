#include "tenants/config/files.h"

#include <set>

#include "sys/directory.h"
#include "sys/files.h"
#include "sys/text.h"

namespace ranchshim::tenants {

std::vector<sys::Path> tenant_files(std::span<const sys::Path> paths, const FileListener& on_file) {
  std::vector<sys::Path> files;
  std::set<sys::Path> seen;
  const auto add = [&](const sys::Path& file) {
    on_file(file);
    if (seen.insert(sys::real_path(file)).second) {
      files.push_back(file);
    }
  };
  for (const sys::Path& path : paths) {
    on_file(path);
    const auto status = sys::stat_path(path);
    if (!status || !S_ISDIR(status->st_mode)) {
      add(path);
      continue;
    }
    for (const std::string& name : sys::Dir::open(path).list()) {
      if (!name.starts_with('.') && sys::lower_case(name).ends_with(".toml")) {
        add(path / name);
      }
    }
  }
  return files;
}

}  // namespace ranchshim::tenants
