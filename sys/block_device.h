// Which disk a file lies on.
#pragma once

#include <optional>
#include <string>

#include "sys/path.h"

namespace ranchshim::sys {

// "MAJOR:MINOR" of the whole disk, not of a partition. Nothing for a filesystem that has no one disk, such as
// NFS, Btrfs or an overlay. For a path that does not exist yet, it goes by the nearest folder that does.
std::optional<std::string> disk_holding(const Path& path);

}  // namespace ranchshim::sys
