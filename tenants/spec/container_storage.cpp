#include "tenants/spec/container_storage.h"

namespace ranchshim::tenants {
namespace {

bool uses_overlay_snapshots(const DistroSettings& settings) {
  const auto is_given = [&](std::string_view key) {
    return settings.has(key) && !settings.items(key).empty();
  };
  return !settings.is_on("disable-agent") && !settings.is_on("docker") &&
         !is_given("container-runtime-endpoint") &&
         (!is_given("snapshotter") || settings.last("snapshotter")->text == "overlayfs");
}

}  // namespace

std::optional<sys::Path> overlay_snapshot_folder(const Plan& plan) {
  if (!plan.profile->is_kubernetes() || !uses_overlay_snapshots(plan.kubernetes.settings)) {
    return std::nullopt;
  }
  return map_path(plan.mounts, plan.places().containerd_directory()).outside.value_or(plan.mounts.data_dir);
}

}  // namespace ranchshim::tenants
