#include "tenants/distro/volume.h"

#include <sys/file.h>

#include <algorithm>
#include <set>

#include "sys/files.h"
#include "sys/lock.h"
#include "sys/retry.h"
#include "tenants/distro/rebuilt_files.h"
#include "tenants/places.h"
#include "tenants/rootfs/links.h"
#include "tenants/rootfs/mount_plan.h"
#include "tenants/state/vetting.h"

namespace ranchshim::tenants {
namespace {

using namespace std::chrono_literals;

// Each place, as the tenant sees it, with what in it may be put on a disk of its own.
std::vector<std::pair<sys::Path, sys::Path>> datastore_parts(const Identity& identity) {
  std::vector<std::pair<sys::Path, sys::Path>> parts;
  for (const Profile& profile : possible_profiles(identity)) {
    for (const sys::Path& place : profile.etcd_places) {
      parts.insert(parts.end(), {{place, "."}, {place, "member/wal"}, {place, "member/snap/db"}});
    }
    if (profile.is_kubernetes()) {
      parts.emplace_back(profile.sqlite_file(), ".");
    }
  }
  return parts;
}

// Both paths are the tenant's.
sys::Path resolve_in(const sys::Dir& data_dir, const sys::Path& place) {
  const sys::Path target = resolve_as_tenant(data_dir, data_mount_point, place);
  const auto private_files =
      sys::is_within(target, data_mount_point) ? std::nullopt : data_dir.subdir_if_exists(private_folder);
  return private_files ? resolve_as_tenant(*private_files, "/", target) : target;
}

sys::Path relative_to_data_dir(const sys::Path& inside) {
  return sys::is_within(inside, data_mount_point) ? inside.lexically_relative(data_mount_point)
                                                  : private_directory(inside).source;
}

std::set<sys::Path> databases_of(std::span<const Profile> profiles) {
  std::set<sys::Path> files;
  for (const Profile& profile : profiles) {
    std::ranges::transform(profile.databases(), std::inserter(files, files.end()), relative_to_data_dir);
  }
  return files;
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

bool has_run_a_server(const sys::Path& data_dir, const Identity& identity) {
  const sys::Path tls =
      profile_named(identity.profile).moved_to(identity.cluster_dir).cluster_dir / "server/tls";
  return sys::stat_path(sys::is_within(tls, data_mount_point) ? sys::rebase(tls, data_mount_point, data_dir)
                                                              : data_dir / private_directory(tls).source)
      .has_value();
}

}  // namespace

std::vector<Profile> possible_profiles(const std::optional<Identity>& recorded) {
  std::vector<Profile> possible(profiles().begin(), profiles().end());
  if (recorded && recorded->cluster_dir) {
    possible.insert(possible.begin(), profile_named(recorded->profile).moved_to(recorded->cluster_dir));
  }
  return possible;
}

Datastore read_datastore(const Profile& profile, const EtcdRules& rules, const sys::Path& data_dir) {
  try {
    const auto volume = sys::Dir::open_if_exists(data_dir);
    return volume ? find_datastore(profile, rules, *volume) : Datastore{};
  } catch (const sys::Error&) {
    // A launch fails on its own, with the reason; `check` and `status` go on without.
    return {};
  }
}

Datastore datastore_in(const sys::Path& data_dir) {
  for (const Profile& profile : possible_profiles(peek_identity(data_dir))) {
    if (Datastore found = read_datastore(profile, etcd_rules(profile), data_dir); found.holds_cluster()) {
      return found;
    }
  }
  return {};
}

bool has_external_datastore(const sys::Path& data_dir, const Identity& identity) {
  if (!profile_named(identity.profile).is_kubernetes()) {
    return false;
  }
  // k3s prefers etcd data that it finds to any endpoint. An SQLite file may be left from before one was set.
  const Datastore local = datastore_in(data_dir);
  return !local.etcd &&
         (identity.external_datastore || (!local.sqlite && has_run_a_server(data_dir, identity)));
}

bool is_a_clusters_volume(const sys::Path& data_dir, const Profile& next) {
  const auto has_files_of = [&](const Profile& profile) {
    return sys::is_within(profile.cluster_dir, data_mount_point) &&
           sys::stat_path(sys::rebase(profile.cluster_dir, data_mount_point, data_dir));
  };
  return has_files_of(next) || std::ranges::any_of(profiles(), has_files_of);
}

std::vector<std::string> foreign_entries(const sys::Dir& data_dir) {
  std::set<sys::Path> known{state_folder, lost_and_found, mount_point_mark};
  for (const Profile& profile : profiles()) {
    std::vector<sys::Path> places = profile.etcd_places;
    places.push_back(profile.cluster_dir);
    for (const sys::Path& place : places) {
      if (sys::is_within(place, data_mount_point)) {
        known.insert(*place.lexically_relative(data_mount_point).begin());
      }
    }
  }
  std::vector<std::string> names = data_dir.list();
  std::erase_if(names,
                [&](const std::string& name) { return known.contains(name) || is_rebuilt_by_distro(name); });
  return names;
}

void require_datastore_inside(const sys::Dir& data_dir, const Identity& identity) {
  for (const auto& [place, part] : datastore_parts(identity)) {
    const sys::Path home = resolve_in(data_dir, place);
    const sys::Path target = resolve_in(data_dir, sys::normal(place / part));
    // A launch has refused a cluster_dir that is neither private nor on a volume.
    const bool is_private = (identity.cluster_dir && sys::is_within(target, *identity.cluster_dir)) ||
                            sys::stat_path(data_dir.path() / private_folder /
                                           (sys::is_within(target, home) ? home : target).relative_path());
    if (identity.has_volume_at(target) || !(sys::is_within(target, data_mount_point) || is_private)) {
      throw sys::Error(
          fmt::format("a backup would lack the cluster's data: {} is outside {}", target, data_dir.path()),
          "mount that volume beneath the data directory on the launcher's side, instead of by a symlink or "
          "storage.mounts");
    }
  }
}

std::set<sys::Path> datastore_places(const sys::Dir& data_dir, const Identity& identity) {
  std::set<sys::Path> places;
  for (const auto& [place, part] : datastore_parts(identity)) {
    const sys::Path target = relative_to_data_dir(resolve_in(data_dir, sys::normal(place / part)));
    // SQLite keeps these beside the file that it has opened.
    for (const char* suffix : {"", "-wal", "-shm", "-journal"}) {
      places.insert(sys::Path(target) += suffix);
    }
  }
  return places;
}

void require_no_foreign_user(const sys::Path& data_dir, const Profile& next) {
  const auto dir = sys::Dir::open_if_exists(data_dir);
  if (!dir) {
    return;
  }
  sys::Retry retry(holds_a_tenant(data_dir) ? 3s : 0s);
  std::vector<Profile> possible = possible_profiles(peek_identity(data_dir));
  possible.push_back(next);
  for (const sys::Path& database : databases_of(possible)) {
    while (is_in_use(*dir, database)) {
      if (!retry.wait()) {
        throw sys::Error(
            fmt::format("the data directory {} is in use: a running process has locked {}", data_dir,
                        database),
            "stop the Rancher, k3s, RKE2 or etcd that runs on it, or choose another storage.data_dir", EBUSY)
            .about("storage.data_dir");
      }
    }
  }
}

}  // namespace ranchshim::tenants
