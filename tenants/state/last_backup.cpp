#include "tenants/state/last_backup.h"

#include "sys/directory.h"
#include "sys/error.h"
#include "sys/text.h"
#include "tenants/places.h"

namespace ranchshim::tenants {

std::optional<std::time_t> peek_last_backup(const sys::Path& data_dir) try {
  const auto text = sys::Dir::open(data_dir).read_if_exists(last_backup_path);
  return sys::parse_number<std::time_t>(sys::trim(text.value_or("")));
} catch (const sys::Error&) {
  return std::nullopt;
}

void save_last_backup(const sys::Path& data_dir, std::time_t time) {
  sys::Dir::open(data_dir)
      .subdir(state_folder)
      .replace(sys::Path(last_backup_path).filename(), fmt::format("{}\n", time), 0600,
               sys::Durability::cached);
}

}  // namespace ranchshim::tenants
