#include "tenants/distro/shared_programs.h"

#include <algorithm>

#include "sys/files.h"
#include "tenants/distro/rebuilt_files.h"
#include "tenants/places.h"

namespace ranchshim::tenants {
namespace {

constexpr std::string_view extraction_folder = "k3s/data";
// Newer k3s keeps its CNI plugins here, and users add theirs.
constexpr std::string_view plugin_folder = "k3s/data/cni";
constexpr std::string_view store_in_tenant = "/run/ranchshim-programs";

sys::Path as_tenant_sees(std::string_view relative) {
  return sys::Path(data_mount_point) / relative;
}

// Users of older k3s put their CNI plugins among its programs, so a copy that is there stays in use.
bool suits_the_volume(const sys::Path& data_dir, bool is_asked_for) try {
  const auto root = sys::Dir::open_if_exists(data_dir);
  // Each throws for a symlink, which nothing can be mounted on.
  static_cast<void>(root && root->subdir_if_exists(plugin_folder));
  const auto folder = root ? root->subdir_if_exists(extraction_folder) : std::nullopt;
  return !folder || is_asked_for || std::ranges::none_of(folder->list(), [](const std::string& name) {
    // A backup has that link, though not the copy.
    return name == "current" || is_rebuilt_by_distro(sys::Path(extraction_folder) / name);
  });
} catch (const sys::Error&) {
  return false;
}

// File by file, so that the folders are the tenant's own: CNI installers add to them, and k3s's iptables
// script changes the links beside it.
void add_entries(const sys::Dir& top, const sys::Path& relative, SharedPrograms& programs) {
  const sys::Path made_at = sys::Path(Extraction::home) / Extraction::result;
  const mode_t mode = top.stat(relative).value().st_mode;
  if (S_ISDIR(mode)) {
    for (const std::string& name : top.subdir(relative).list()) {
      add_entries(top, relative / name, programs);
    }
  } else if (S_ISLNK(mode)) {
    const sys::Path text = sys::link_target(top.path() / relative).value();
    programs.entries[relative] =
        sys::is_within(text, made_at) ? sys::rebase(text, made_at, as_tenant_sees(extraction_folder)) : text;
  } else {
    programs.entries[relative] = std::nullopt;
  }
}

}  // namespace

std::optional<sys::Path> find_shareable_program(const TenantInputs& tenant,
                                                const std::optional<FoundProgram>& program) {
  const std::optional<bool> choice = tenant.config.kubernetes.share_programs;
  const sys::Path data = as_tenant_sees(extraction_folder);
  // Rancher's k3s comes with its image, and RKE2 pulls its programs from a registry of the tenant's choice.
  if (choice == false || tenant.profile->name != "k3s" || tenant.mounts.in_place || tenant.cluster_dir ||
      !program || map_path(tenant.mounts, program->inside).cover ||
      sys::is_within(program->outside, tenant.mounts.data_dir) ||
      std::ranges::any_of(tenant.mounts.volumes, [&](const Volume& volume) {
        return sys::is_within(volume.target, data) || sys::is_within(data, volume.target);
      })) {
    return std::nullopt;
  }
  return is_compiled(program->outside) && suits_the_volume(tenant.mounts.data_dir, choice.has_value())
             ? std::optional(program->outside)
             : std::nullopt;
}

SharedPrograms describe_extraction(const std::string& key, const sys::Dir& folder) {
  SharedPrograms programs{key, {}};
  bool has_programs = false;
  for (const std::string& name : folder.list()) {
    const bool is_programs =
        is_rebuilt_by_distro(sys::Path(extraction_folder) / name) && folder.stat(sys::Path(name) / "bin");
    has_programs = has_programs || is_programs;
    if (is_programs || name == sys::Path(plugin_folder).filename() ||
        S_ISLNK(folder.stat(name).value().st_mode)) {
      add_entries(folder, name, programs);
    }
  }
  if (!has_programs) {
    throw sys::Error("it extracts no programs");
  }
  return programs;
}

void share_programs(const std::optional<SharedPrograms>& programs, MountPlan& mounts) {
  const sys::Path data = as_tenant_sees(extraction_folder);
  mounts.covers.push_back(
      {.kind = Mount::Kind::stored, .target = data, .source = sys::Path(scratch_folder) / "k3s-data"});
  mounts.covers.push_back(
      {.kind = Mount::Kind::stored, .target = as_tenant_sees(plugin_folder), .source = plugin_folder});
  std::ranges::stable_sort(mounts.covers, {}, &Mount::target);
  // The whole store, even with no programs: a restart in place cannot add a mount for the next ones.
  if (sys::stat_path(program_store)) {
    mounts.volumes.push_back({.source = program_store, .target = store_in_tenant, .read_only = true});
    std::ranges::stable_sort(mounts.volumes, {}, &Volume::target);
  }
  if (!programs) {
    return;
  }
  for (const auto& [relative, text] : programs->entries) {
    mounts.symlinks[data / relative] = text.value_or(sys::Path(store_in_tenant) / programs->key / relative);
  }
}

}  // namespace ranchshim::tenants
