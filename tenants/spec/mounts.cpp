#include "tenants/spec/mounts.h"

#include <array>

#include "sys/files.h"
#include "tenants/distro/node_paths.h"
#include "tenants/distro/reserve.h"
#include "tenants/places.h"
#include "tenants/spec/container_volumes.h"

namespace ranchshim::tenants {
namespace {

using Kind = Mount::Kind;

constexpr std::array<std::string_view, 3> kernel_folders{"/proc", "/sys", "/dev"};

// A copy of a mount here would keep another container's volume busy.
constexpr std::array<std::string_view, 4> outer_runtime_folders{"/var/lib/docker", "/var/lib/containerd",
                                                                "/var/lib/containers", "/var/lib/crio"};

// Beneath a cover, yet no volume of the user's: the outer cluster's token, and a host's own machinery.
constexpr auto never_carried = std::to_array<std::string_view>({
    "/run/secrets/kubernetes.io",
    "/var/run/secrets/kubernetes.io",
    "/run/containerd",
    "/run/containers",
    "/run/credentials",
    "/run/crio",
    "/run/docker",
    "/run/ipcns",
    "/run/k3s",
    "/run/lock",
    "/run/netns",
    "/run/ranchshim",
    "/run/snapd",
    "/run/systemd",
    "/run/user",
    "/run/utsns",
    "/var/lib/kubelet/plugins",
    "/var/lib/kubelet/pods",
});

// `remove` deletes a data directory whole, so none of these may be one.
constexpr auto system_folders =
    std::to_array<std::string_view>({"/", "/boot", "/etc", "/home", "/opt", "/root", "/run", "/tmp", "/usr",
                                     "/var", "/var/lib", "/var/log", default_data_parent});

template <typename Paths>
bool is_within_any(const sys::Path& path, const Paths& tops) {
  return std::any_of(tops.begin(), tops.end(), [&](const auto& top) { return sys::is_within(path, top); });
}

void add_private_dirs(const Config& config, std::vector<Mount>& covers) {
  for (std::size_t index = 0; index < config.storage.private_dirs.size(); ++index) {
    const sys::Path& target = config.storage.private_dirs[index];
    const std::string key = fmt::format("storage.private[{}]", index);
    if (!target.has_relative_path() || is_within_any(target, kernel_folders)) {
      throw config.origins.error(
          key, fmt::format("{} cannot be made private", target),
          R"(name a directory of files; for a private root, set storage.root = "overlay")");
    }
    if (!sys::is_within(target, data_mount_point)) {
      std::erase_if(covers, [&](const Mount& cover) { return cover.target == target && !cover.seed; });
      covers.push_back(private_directory(target));
    }
  }
}

std::vector<Mount> standard_covers(const MountPlan& plan, const Host& host) {
  std::vector<Mount> covers{
      {.kind = Kind::data, .target = data_mount_point},
      {.kind = Kind::hidden, .target = sys::Path(data_mount_point) / state_folder},
      {.kind = Kind::hidden, .target = default_data_parent},
      {.kind = Kind::fresh, .target = "/run"},
      {.kind = Kind::fresh, .target = "/dev/shm", .mode = 01777},
  };
  for (const std::string_view target : private_by_default) {
    covers.push_back(private_directory(target));
  }
  covers.push_back(private_directory(node_password_folder));
  if (plan.in_place) {
    covers.back().seed = node_password_folder;
  } else {
    covers.push_back(
        {.kind = Kind::stored, .target = "/tmp", .source = sys::Path(scratch_folder) / "tmp", .mode = 01777});
  }
  // Usually a symlink to /run, but not in every image.
  if (sys::stat_path("/var/run") && sys::real_path("/var/run") == "/var/run") {
    covers.push_back({.kind = Kind::fresh, .target = "/var/run"});
  }
  // These may also be in sight by the paths that the launcher knows them by.
  for (const sys::Path& state_dir : {plan.data_dir / state_folder, host.runtime_dir}) {
    if (std::none_of(covers.begin(), covers.end(),
                     [&](const Mount& cover) { return sys::is_within(state_dir, cover.target); })) {
      covers.push_back({.kind = Kind::hidden, .target = state_dir});
    }
  }
  return covers;
}

// Sorts parents first and drops repeats, and a private directory that another already holds.
void tidy(std::vector<Mount>& covers) {
  std::stable_sort(covers.begin(), covers.end(),
                   [](const Mount& left, const Mount& right) { return left.target < right.target; });
  std::vector<Mount> kept;
  for (Mount& cover : covers) {
    const auto above = std::find_if(kept.rbegin(), kept.rend(), [&](const Mount& other) {
      return sys::is_within(cover.target, other.target);
    });
    const bool needless =
        above != kept.rend() && (above->target == cover.target ||
                                 (cover.kind == Kind::stored && above->kind == Kind::stored && !cover.seed &&
                                  sys::rebase(cover.target, above->target, above->source) == cover.source));
    if (!needless) {
      kept.push_back(std::move(cover));
    }
  }
  covers = std::move(kept);
}

// The volumes that the user mounted beneath a directory that is about to be covered.
std::vector<Volume> carried_volumes(const MountPlan& plan, const Host& host) {
  std::vector<Volume> volumes;
  for (const Mount& cover : plan.covers) {
    if (cover.kind != Kind::stored && cover.kind != Kind::fresh) {
      continue;
    }
    const sys::Path top = sys::real_path(cover.target);
    sys::MountTable beneath;
    std::copy_if(host.mounts.begin(), host.mounts.end(), std::back_inserter(beneath), [&](const auto& mount) {
      return mount.point != top && sys::is_within(mount.point, top) &&
             !is_within_any(mount.point, never_carried) && !sys::is_within(mount.point, host.runtime_dir) &&
             sys::mount_holding(host.mounts, mount.point) == &mount;
    });
    for (const sys::Path& point : sys::outermost_mounts(beneath, top)) {
      volumes.push_back({.source = point, .target = sys::rebase(point, top, cover.target)});
    }
  }
  return volumes;
}

// Some runtimes mount all of /run/secrets, and the token beneath it.
std::vector<sys::Path> withheld_mounts(const Config& config, const std::vector<Volume>& carried,
                                       const Host& host) {
  std::vector<sys::Path> withheld;
  for (const sys::MountEntry& mount : host.mounts) {
    const auto brings_it = [&](const Volume& volume) { return sys::is_within(mount.point, volume.source); };
    if (is_within_any(mount.point, never_carried) && std::any_of(carried.begin(), carried.end(), brings_it) &&
        std::none_of(config.storage.mounts.begin(), config.storage.mounts.end(), [&](const Volume& volume) {
          return sys::is_within(mount.point, sys::real_path(volume.target));
        })) {
      withheld.push_back(mount.point);
    }
  }
  return withheld;
}

void add_volumes(const Config& config, const Host& host, std::vector<Volume>& volumes) {
  if (const auto credentials = host.environment.find("CREDENTIALS_DIRECTORY");
      credentials != host.environment.end() && credentials->second.starts_with('/') &&
      sys::stat_path(credentials->second)) {
    const sys::Path folder = sys::normal(credentials->second);
    volumes.push_back({.source = folder, .target = folder, .read_only = true});
  }
  for (std::size_t index = 0; index < config.storage.mounts.size(); ++index) {
    const Volume& volume = config.storage.mounts[index];
    const sys::Path state_dir = sys::Path(data_mount_point) / state_folder;
    if (sys::is_within(state_dir, volume.target) || sys::is_within(volume.target, state_dir)) {
      throw config.origins.error(fmt::format("storage.mounts[{}].target", index),
                                 fmt::format("a mount on {} would cover the tenant's data", volume.target),
                                 "mount it elsewhere; storage.data_dir chooses what is at /var/lib/rancher");
    }
    volumes.push_back(volume);
  }
  std::stable_sort(volumes.begin(), volumes.end(),
                   [](const Volume& left, const Volume& right) { return left.target < right.target; });
}

}  // namespace

sys::Path choose_data_dir(const Config& config, const Host& host) {
  if (!config.storage.data_dir) {
    const bool in_place = !config.name || host.is_pid_one;
    return sys::real_path(in_place ? sys::Path(data_mount_point)
                                   : sys::Path(default_data_parent) / *config.name);
  }
  sys::Path chosen = sys::real_path(*config.storage.data_dir);
  if (std::find(system_folders.begin(), system_folders.end(), chosen.native()) != system_folders.end() ||
      sys::is_within(chosen, "/proc") || sys::is_within(chosen, "/sys")) {
    throw config.origins.error("storage.data_dir", fmt::format("{} belongs to the system", chosen),
                               "name a directory for this tenant alone, such as /srv/NAME");
  }
  return chosen;
}

MountPlan plan_mounts(const Config& config, const Host& host, const StoredState& stored,
                      const Profile& profile) {
  MountPlan plan;
  plan.data_dir = stored.data_dir;
  plan.volume_choices = stored.volume_choices;
  plan.in_place = is_in_place(plan.data_dir);
  plan.root = config.storage.root.value_or(profile.needs_overlay_root && !plan.in_place ? Root::overlay
                                                                                        : Root::shared);

  plan.covers = standard_covers(plan, host);
  std::ranges::move(profile_covers(profile), std::back_inserter(plan.covers));
  add_private_dirs(config, plan.covers);
  plan.state_volume = plan.in_place ? find_state_volume(host) : std::nullopt;
  if (plan.state_volume) {
    const sys::Path inside = data_mount_point / plan.state_volume->filename() / state_folder;
    plan.covers.push_back({.kind = Kind::hidden, .target = inside});
  }
  const std::vector<Volume> instead = use_container_volumes(config, host, plan);
  tidy(plan.covers);

  plan.detached.assign(outer_runtime_folders.begin(), outer_runtime_folders.end());
  for (const Mount& cover : plan.covers) {
    plan.detached.push_back(sys::real_path(cover.target));
  }
  if (plan.in_place) {
    plan.volumes = carried_volumes(plan, host);
    plan.withheld = withheld_mounts(config, plan.volumes, host);
    plan.settings_volume = find_settings_volume(plan, host);
  }
  for (const Volume& volume : instead) {
    plan.detached.push_back(volume.source);
    plan.volumes.push_back(volume);
  }
  add_volumes(config, host, plan.volumes);
  return plan;
}

}  // namespace ranchshim::tenants
