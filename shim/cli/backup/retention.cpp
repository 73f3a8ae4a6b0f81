#include "shim/cli/backup/retention.h"

#include <algorithm>
#include <ctime>
#include <thread>

#include "shim/cli/backup/partial_file.h"
#include "shim/runtime/log.h"
#include "sys/directory.h"
#include "sys/files.h"
#include "sys/units.h"

namespace ranchshim::shim {
namespace {

std::string name_at(const std::string& tenant, std::time_t time) {
  std::string stamp = sys::timestamp(time);
  std::erase_if(stamp, [](char letter) { return letter == '-' || letter == ':'; });
  return fmt::format("{}-{}.tar.zst", tenant, stamp);
}

// Those of "acme-2" are not "acme"'s.
bool is_backup_of(const std::string& tenant, const std::string& name) {
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  return name.starts_with(tenant) &&
         std::ranges::equal(name, name_at(tenant, 0), [&](char ours, char sample) {
           return ours == sample || (is_digit(ours) && is_digit(sample));
         });
}

}  // namespace

sys::Path next_backup_path(const sys::Path& directory, const std::string& tenant) {
  while (true) {
    if (sys::Path path = directory / name_at(tenant, std::time(nullptr)); !sys::stat_path(path)) {
      return path;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  }
}

void remove_abandoned_drafts(const sys::Path& directory, const std::string& tenant) {
  const sys::Dir folder = sys::Dir::open(directory);
  for (const std::string& name : folder.list()) {
    if (name.ends_with(draft_suffix) && is_backup_of(tenant, sys::Path(name).stem())) {
      remove_draft_unless_in_use(folder, name);
    }
  }
}

void keep_latest_backups(const sys::Path& newest, const std::string& tenant, unsigned count) {
  const sys::Dir directory = sys::Dir::open(newest.parent_path());
  std::vector<std::string> older = directory.list();
  std::erase_if(older, [&](const std::string& name) {
    const auto status = directory.stat(name);
    return name == newest.filename() || !is_backup_of(tenant, name) || !status || !S_ISREG(status->st_mode);
  });
  older.resize(older.size() - std::min<std::size_t>(older.size(), count - 1));
  for (const std::string& name : older) {
    directory.remove_tree(name);
    log::info("deleted the older backup {}", directory.path() / name);
  }
}

}  // namespace ranchshim::shim
