#include "tenants/spec/container_volumes.h"

#include "sys/files.h"
#include "tenants/distro/node_paths.h"
#include "tenants/distro/profile.h"
#include "tenants/places.h"
#include "tenants/state/state_volume.h"
#include "tenants/state/vetting.h"
#include "tenants/state/volume_choices.h"

namespace ranchshim::tenants {
namespace {

constexpr std::string_view log_folder = "/var/log";

bool is_writable(const sys::MountEntry& mount) {
  return mount.options.starts_with("rw");
}

const sys::MountEntry* mount_at(const Host& host, const sys::Path& path) {
  const sys::Path point = sys::real_path(path);
  const sys::MountEntry* const mount = sys::mount_holding(host.mounts, point);
  return mount != nullptr && mount->point == point ? mount : nullptr;
}

bool has_entries(const sys::Path& folder) {
  std::error_code unreadable;
  return std::ranges::any_of(std::filesystem::directory_iterator(folder, unreadable),
                             [](const auto& entry) { return entry.path().filename() != lost_and_found; });
}

// A pod's mounts end with its kubelet's container, so these are the outer node's.
bool has_mounted_pods(const Host& host, const sys::Path& target) {
  return !sys::outermost_mounts(host.mounts, sys::real_path(target) / "pods").empty();
}

// What the tenant file says about a directory comes first.
bool is_configured(const Config& config, const sys::Path& target) {
  const auto touches = [&](const sys::Path& dir) {
    return sys::is_within(dir, target) || sys::is_within(target, dir);
  };
  return std::ranges::any_of(config.storage.private_dirs, touches) ||
         std::ranges::any_of(config.storage.mounts,
                             [&](const Volume& volume) { return sys::is_within(target, volume.target); });
}

// An image brings empty volumes of its own, which end with the container.
bool choose(const MountPlan& plan, const Mount& cover) {
  return !holds_a_tenant(plan.data_dir) && !has_entries(plan.data_dir / cover.source) &&
         has_entries(cover.target);
}

}  // namespace

std::optional<sys::Path> find_state_volume(const Host& host) {
  const auto lasts = [&](const sys::Path& path) {
    const sys::MountEntry* const mount = mount_at(host, path);
    return mount != nullptr && mount->type != "tmpfs" && is_writable(*mount);
  };
  if (!host.in_container || lasts(data_mount_point)) {
    return std::nullopt;
  }
  for (const Profile& profile : profiles()) {
    if (profile.is_kubernetes() && lasts(profile.cluster_dir)) {
      return sys::real_path(data_mount_point) / profile.cluster_dir.filename();
    }
  }
  return std::nullopt;
}

void recover_state_from_volume() noexcept try {
  const auto awaits_binding = [](const sys::Path& volume) {
    return holds_a_tenant(volume) && !is_state_bound(volume);
  };
  // Nearly every launch is spared the look at its surroundings.
  if (std::ranges::none_of(profiles(), [&](const Profile& profile) {
        return profile.is_kubernetes() && awaits_binding(profile.cluster_dir);
      })) {
    return;
  }
  if (const auto volume = find_state_volume(Host::observe()); volume && awaits_binding(*volume)) {
    bind_state(*volume);
  }
} catch (const std::exception&) {
  // A launch meets the same fault, and reports it.
  return;
}

std::vector<Volume> use_container_volumes(const Config& config, const Host& host, MountPlan& plan) {
  // Anywhere else they are the host's, or shared with other tenants.
  if (!host.in_container || !(plan.in_place || host.is_pid_one)) {
    return {};
  }
  std::vector<Volume> volumes;
  std::erase_if(plan.covers, [&](const Mount& cover) {
    const bool may_give_way = sys::is_within(cover.source, private_folder) &&
                              cover.target != node_password_folder && !is_configured(config, cover.target);
    const sys::MountEntry* const mount = may_give_way ? mount_at(host, cover.target) : nullptr;
    if (mount == nullptr || !is_writable(*mount) || has_mounted_pods(host, cover.target)) {
      return false;
    }
    bool& is_used = plan.volume_choices.try_emplace(cover.target, choose(plan, cover)).first->second;
    is_used = is_used || cover.target == log_folder;
    if (is_used) {
      volumes.push_back({.source = mount->point, .target = cover.target});
    }
    return is_used;
  });
  return volumes;
}

std::vector<Finding> explain_volume_choices(const MountPlan& plan) {
  const VolumeChoices recorded = read_volume_choices(plan.data_dir);
  const sys::Path record = plan.data_dir / state_folder / volume_choices_file;
  std::vector<Finding> findings;
  for (const auto& [target, is_used] : plan.volume_choices) {
    const sys::Path kept = plan.data_dir / private_directory(target).source;
    const bool is_new = !recorded.contains(target);
    if (is_used && target != log_folder && map_path(plan, target).outside == kept) {
      findings.push_back(
          {fmt::format("this tenant's {} was on a volume of its container, and is now {}", target, kept),
           fmt::format("mount that volume again; or, to do without it, take it out of {}", record)});
    } else if (is_new && is_used && has_entries(kept)) {
      findings.push_back({fmt::format("{} is now the container's volume", target),
                          fmt::format("what the tenant has written there so far stays in {}", kept)});
    } else if (is_new && !is_used && has_entries(target)) {
      findings.push_back(
          {fmt::format("the container's volume on {} holds data, but this tenant has its own in {}", target,
                       kept),
           fmt::format("to use the volume instead, set it to true in {}", record)});
    }
  }
  return findings;
}

std::optional<sys::Path> find_settings_volume(const MountPlan& plan, const Host& host) {
  for (const Mount& cover : plan.covers) {
    if (cover.kind != Mount::Kind::fresh || !sys::is_within(cover.target, settings_parent)) {
      continue;
    }
    const sys::MountEntry* const direct = mount_at(host, cover.target);
    const sys::MountEntry* const mount = direct != nullptr ? direct : mount_at(host, settings_parent);
    if (mount != nullptr && is_writable(*mount)) {
      return cover.target;
    }
  }
  return std::nullopt;
}

}  // namespace ranchshim::tenants
