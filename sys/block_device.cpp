#include "sys/block_device.h"

#include <sys/sysmacros.h>

#include "sys/files.h"
#include "sys/text.h"

namespace ranchshim::sys {

std::optional<std::string> disk_holding(const Path& path) {
  const dev_t device = stat_path(nearest_existing(path)).value().st_dev;
  const Path folder = fmt::format("/sys/dev/block/{}:{}", major(device), minor(device));
  const auto numbers = read_file_if_exists(folder / (stat_path(folder / "partition") ? "../dev" : "dev"));
  return numbers ? std::optional<std::string>(trim(*numbers)) : std::nullopt;
}

}  // namespace ranchshim::sys
