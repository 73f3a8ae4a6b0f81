// The kernel's table of mounts.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sys/path.h"

namespace ranchshim::sys {

struct MountEntry {
  int id = 0;
  int parent_id = 0;
  Path root;  // the folder of the filesystem that this mount shows
  Path point;
  std::string options;  // of the mount
  std::string type;
  std::string super_options;  // of the filesystem
};

using MountTable = std::vector<MountEntry>;

MountTable parse_mountinfo(std::string_view text);
MountTable read_mountinfo();

// The mount through which a real path is reached, or null.
const MountEntry* mount_holding(const MountTable& mounts, const Path& path);
// The mount points at or beneath `top` that lie beneath no other such one, sorted.
std::vector<Path> outermost_mounts(const MountTable& mounts, const Path& top);

}  // namespace ranchshim::sys
