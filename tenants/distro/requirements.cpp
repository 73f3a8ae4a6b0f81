#include "tenants/distro/requirements.h"

namespace ranchshim::tenants {
namespace {

constexpr Allowance kubernetes_allowance{.inotify_instances = 32,
                                         .inotify_watches = 4096,
                                         .connections = 8192,
                                         .neighbours = 64,
                                         .tasks = 1024,
                                         .open_files = 8192,
                                         .keys = 256,
                                         .key_bytes = std::uint64_t{256} * 25,
                                         .namespaces = 64,
                                         .disk_mebibytes = 2048,
                                         // etcd sets two log segments of 64 MB aside.
                                         .least_disk_mebibytes = 128};

LegacyImage legacy_image(const Profile& profile, const std::optional<Version>& rancher) {
  if (!rancher) {
    return profile.name == "rancher" ? LegacyImage::perhaps : LegacyImage::not_rancher;
  }
  return *rancher >= Version{2, 6, 4} && *rancher < Version{2, 15, 0} ? LegacyImage::yes : LegacyImage::no;
}

bool uses_overlay_snapshots(const DistroSettings& settings) {
  const auto is_given = [&](std::string_view key) {
    return settings.has(key) && !settings.items(key).empty();
  };
  return !settings.is_on("disable-agent") && !settings.is_on("docker") &&
         !is_given("container-runtime-endpoint") &&
         (!is_given("snapshotter") || settings.last("snapshotter")->text == "overlayfs");
}

}  // namespace

NodeRequirements node_requirements(const TenantView& tenant) {
  const Profile& profile = *tenant.profile;
  const auto rancher = rancher_version(profile, tenant.workload.environment);
  NodeRequirements needs{.usual_working_set = usual_working_set(profile, rancher),
                         .rancher_version = rancher,
                         .legacy_image = legacy_image(profile, rancher)};
  if (!profile.is_kubernetes()) {
    return needs;
  }
  needs.is_kubernetes = true;
  needs.runs_kubelet = !tenant.settings.is_on("disable-agent");
  needs.allowance = kubernetes_allowance;
  if (needs.runs_kubelet) {
    needs.controllers = {"cpu", "cpuset", "memory", "pids"};
  }
  if (uses_overlay_snapshots(tenant.settings)) {
    needs.snapshot_folder = map_path(tenant.mounts, tenant.places().containerd_directory())
                                .outside.value_or(tenant.mounts.data_dir);
  }
  needs.selinux_policy = profile.distribution;
  // k3s uses SELinux only when asked to.
  needs.needs_selinux_policy = profile.distribution == "rke2";
  return needs;
}

std::optional<Finding> judge_cgroup_mode(const Version& rancher, cgroups::Mode mode) {
  const std::string name = fmt::format("Rancher {}.{}", rancher.major, rancher.minor);
  const std::string to_v1 = "use Rancher 2.6.3 or later, or boot with systemd.unified_cgroup_hierarchy=0";
  // Before 2.5 there was no kubelet inside.
  if (mode == cgroups::Mode::v2 && rancher >= Version{2, 5} && rancher < Version{2, 6}) {
    return Finding{name + " needs cgroup v1 and this node has v2: its k3s would exit with status 255", to_v1,
                   true};
  }
  if (mode == cgroups::Mode::v2 && rancher >= Version{2, 6} && rancher < Version{2, 6, 3}) {
    return Finding{"Rancher before 2.6.3 may have a k3s too old for this node's cgroup v2", to_v1};
  }
  if (mode != cgroups::Mode::v2 && rancher >= Version{2, 14}) {
    return Finding{
        name +
            " has a kubelet that is dropping this node's cgroup v1, and runs only as it is told to accept it",
        "boot with systemd.unified_cgroup_hierarchy=1"};
  }
  return std::nullopt;
}

std::vector<std::string> typical_command(const Environment& environment) {
  if (environment.contains("CATTLE_SERVER_VERSION")) {
    return {"entrypoint.sh"};
  }
  return {"k3s", "server"};
}

}  // namespace ranchshim::tenants
