#include "tenants/storage/vetting.h"

#include <sys/file.h>

#include <set>
#include <thread>

#include "sys/files.h"
#include "sys/lock.h"
#include "tenants/places.h"
#include "tenants/profiles/profile.h"
#include "tenants/storage/identity.h"

namespace ranchshim::tenants {
namespace {

using namespace std::chrono_literals;

// Files that etcd, SQLite and containerd keep locked while they run.
std::set<sys::Path> databases() {
  std::set<sys::Path> files;
  const auto add = [&](const sys::Path& folder, const char* file) {
    files.insert((folder / file).lexically_relative(data_mount_point));
  };
  for (const Profile& profile : profiles()) {
    for (const std::string_view place : profile.etcd_places) {
      add(place, "member/snap/db");
    }
    if (profile.is_kubernetes()) {
      add(profile.server_directory, "db/state.db");
      add(profile.server_directory, "db/state.db-shm");
      add(profile.containerd_directory, "io.containerd.metadata.v1.bolt/meta.db");
    }
  }
  return files;
}

bool holds_a_tenant(const sys::Path& dir) {
  return sys::stat_path(dir / own_folder / identity_file).has_value();
}

bool is_in_use(const sys::Dir& dir, const sys::Path& relative) {
  try {
    const auto file = dir.open_regular_if_exists(relative);
    return file && (::flock(file->get(), LOCK_SH | LOCK_NB) < 0 ? errno == EWOULDBLOCK
                                                                : sys::is_locked(dir, relative));
  } catch (const sys::Error& error) {
    // Rancher joins these places with symlinks; the real one is on the list too.
    if (error.code() == ELOOP || error.code() == ENOTDIR) {
      return false;
    }
    throw;
  }
}

}  // namespace

void require_not_nested(const sys::Path& data_dir) {
  constexpr const char* hint = "give each tenant a storage.data_dir of its own, side by side";
  for (sys::Path above = data_dir; above.has_relative_path();) {
    above = above.parent_path();
    if (holds_a_tenant(above)) {
      throw sys::Error(fmt::format("the data directory {} is inside another tenant's, {}", data_dir, above),
                       hint);
    }
  }
  if (const auto dir = sys::Dir::open_if_exists(data_dir); dir && !holds_a_tenant(data_dir)) {
    for (const std::string& name : dir->list()) {
      if (holds_a_tenant(data_dir / name)) {
        throw sys::Error(
            fmt::format("the data directory {} holds another tenant's, {}", data_dir, data_dir / name), hint);
      }
    }
  }
}

void require_no_foreign_user(const sys::Path& data_dir) {
  const auto dir = sys::Dir::open_if_exists(data_dir);
  if (!dir) {
    return;
  }
  const auto deadline = std::chrono::steady_clock::now() + (holds_a_tenant(data_dir) ? 3s : 0s);
  for (const sys::Path& database : databases()) {
    while (is_in_use(*dir, database)) {
      if (std::chrono::steady_clock::now() >= deadline) {
        throw sys::Error(
            fmt::format("the data directory {} is in use: a running process has locked {}", data_dir,
                        database),
            "stop the Rancher, k3s, RKE2 or etcd that runs on it, or choose another storage.data_dir", EBUSY);
      }
      std::this_thread::sleep_for(10ms);
    }
  }
}

}  // namespace ranchshim::tenants
