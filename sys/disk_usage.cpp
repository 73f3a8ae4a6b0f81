#include "sys/disk_usage.h"

#include <set>

#include "sys/error.h"

namespace ranchshim::sys {
namespace {

using SeenFiles = std::set<std::pair<dev_t, ino_t>>;

// Running out of descriptors bounds the depth.
std::uint64_t blocks_beneath(const Dir& dir, SeenFiles& linked) {
  std::uint64_t blocks = 0;
  for (const std::string& name : dir.list()) {
    try {
      const auto status = dir.stat(name);
      const bool is_folder = status && S_ISDIR(status->st_mode);
      if (status &&
          (is_folder || status->st_nlink < 2 || linked.emplace(status->st_dev, status->st_ino).second)) {
        blocks += static_cast<std::uint64_t>(status->st_blocks);
        blocks += is_folder ? blocks_beneath(dir.subdir(name), linked) : 0;
      }
    } catch (const Error&) {
      continue;
    }
  }
  return blocks;
}

}  // namespace

Bytes disk_usage(const Dir& top) {
  SeenFiles linked;
  return {(static_cast<std::uint64_t>(top.stat(".").value().st_blocks) + blocks_beneath(top, linked)) *
          S_BLKSIZE};
}

}  // namespace ranchshim::sys
