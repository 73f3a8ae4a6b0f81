#include "tenants/distro/rebuilt_files.h"

#include <algorithm>
#include <set>

#include "tenants/distro/profile.h"
#include "tenants/places.h"

namespace ranchshim::tenants {
namespace {

// k3s and RKE2 do not import these archives again.
std::set<sys::Path> image_import_caches() {
  std::set<sys::Path> caches;
  for (const Profile& profile : profiles()) {
    if (profile.is_kubernetes()) {
      caches.insert(profile.cluster_dir.lexically_relative(data_mount_point) / "agent/images/.cache.json");
    }
  }
  return caches;
}

struct Rebuilt {
  std::set<sys::Path> paths = image_import_caches();
  std::set<sys::Path> logs{};
};

Rebuilt gather_rebuilt() {
  Rebuilt rebuilt;
  for (const Profile& profile : profiles()) {
    if (profile.is_kubernetes()) {
      rebuilt.paths.insert(profile.containerd_directory().lexically_relative(data_mount_point));
    }
    for (const sys::Path& log : profile.log_files) {
      rebuilt.logs.insert(log.lexically_relative(data_mount_point));
    }
  }
  return rebuilt;
}

// k3s.log is rotated to k3s-TIME.log, which may then be compressed.
bool is_log_or_rotation(std::string_view path, const sys::Path& log) {
  if (path.ends_with(".gz")) {
    path.remove_suffix(3);
  }
  if (!path.ends_with(".log")) {
    return false;
  }
  const std::string prefix = sys::Path(log).replace_extension().native() + '-';
  return path == log.native() || (path.starts_with(prefix) &&
                                  path.find_first_not_of("0123456789T-.", prefix.size()) == path.size() - 3);
}

// k3s/data/HASH, and what an extraction that was cut short leaves. k3s/data/cni holds users' plugins.
bool is_extracted_by_k3s(const sys::Path& relative) {
  constexpr std::size_t hash_size = 64;
  std::string_view name = relative.native();
  if (!name.starts_with("k3s/data/")) {
    return false;
  }
  name.remove_prefix(name.rfind("data/") + 5);
  name.remove_suffix(name.ends_with("-tmp") ? 4 : 0);
  return relative.parent_path() == "k3s/data" && name.size() == hash_size &&
         name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace

bool is_rebuilt_by_distro(const sys::Path& relative) {
  static const Rebuilt rebuilt = gather_rebuilt();
  return rebuilt.paths.contains(relative) || is_extracted_by_k3s(relative) ||
         std::ranges::any_of(
             rebuilt.logs, [&](const sys::Path& log) { return is_log_or_rotation(relative.native(), log); });
}

bool is_second_state_dir(const sys::Path& relative) {
  return relative.native() == "k3s/.ranchshim" || relative.native() == "rke2/.ranchshim";
}

void drop_image_import_caches(const sys::Dir& tree) {
  for (const sys::Path& cache : image_import_caches()) {
    try {
      if (const auto images = tree.subdir_if_exists(cache.parent_path())) {
        images->remove_tree(cache.filename());
      }
    } catch (const sys::Error& error) {
      if (error.code() != ELOOP && error.code() != ENOTDIR) {
        throw;
      }
    }
  }
}

}  // namespace ranchshim::tenants
