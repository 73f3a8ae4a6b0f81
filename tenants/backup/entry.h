// One file, folder or link, as a backup holds it.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>
#include <vector>

#include "sys/xattrs.h"

namespace ranchshim::tenants {

// Each level costs a descriptor, and the usual limit on those is 1024.
inline constexpr std::size_t max_backup_depth = 400;

struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
};

struct Entry {
  std::string path;  // in the archive, with no trailing slash
  mode_t mode = 0;   // type and permissions
  uid_t owner = 0;
  gid_t group = 0;
  timespec modified{};
  std::uint64_t size = 0;  // of a regular file, holes included
  dev_t device = 0;
  std::string symlink{};
  // An earlier entry's path. Where it is set, nothing else but `path` counts.
  std::string hard_link{};
  sys::Xattrs xattrs{};

  [[nodiscard]] bool has_content() const { return S_ISREG(mode) && hard_link.empty(); }
};

}  // namespace ranchshim::tenants
