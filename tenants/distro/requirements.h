// What a tenant asks of its node: what `doctor`, a launch and the start gate look for.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "cgroups/hierarchy.h"
#include "tenants/distro/tenant_view.h"

namespace ranchshim::tenants {

// A tenant's share of what all tenants draw on. docs/doctor.md lists the figures.
struct Allowance {
  std::uint64_t inotify_instances = 1;
  std::uint64_t inotify_watches = 64;
  std::uint64_t connections = 256;
  std::uint64_t neighbours = 2;
  std::uint64_t tasks = 32;
  std::uint64_t open_files = 256;
  std::uint64_t keys = 0;
  std::uint64_t key_bytes = 0;
  std::uint64_t namespaces = 1;
  std::uint64_t disk_mebibytes = 16;
  std::uint64_t least_disk_mebibytes = 1;  // with less it cannot start
};

struct KernelModule {
  std::string_view name;
  // One of its functions. A built-in module without parameters leaves no other trace in a container.
  std::string_view symbol;
};

inline constexpr KernelModule overlay_module{"overlay", "ovl_lookup"};
// The kernel loads the others when they are first used. k3s loads this one only if it sees /lib/modules.
inline constexpr KernelModule bridge_filter_module{"br_netfilter", "br_nf_pre_routing"};
inline constexpr auto pod_modules = std::to_array<KernelModule>(
    {bridge_filter_module, {"bridge", "br_dev_xmit"}, overlay_module, {"vxlan", "vxlan_xmit"}});
inline constexpr auto legacy_iptables_modules = std::to_array<KernelModule>(
    {{"iptable_nat", "iptable_nat_table_init"}, {"iptable_filter", "iptable_filter_table_init"}});

// Whether the tenant's image lacks modprobe, and any iptables but the legacy one.
enum class LegacyImage { no, yes, perhaps, not_rancher };
inline constexpr std::string_view legacy_images = "the images of Rancher 2.6.4 to 2.14";

inline constexpr std::string_view without_overlay_snapshots =
    "unless its k3s is as old as 1.18, set kubernetes.config.snapshotter = \"native\"";

struct NodeRequirements {
  bool is_kubernetes = false;
  bool runs_kubelet = false;
  Allowance allowance{};
  sys::Bytes usual_working_set{};
  std::vector<std::string_view> controllers{};  // beyond those of its limits
  std::optional<Version> rancher_version{};
  LegacyImage legacy_image = LegacyImage::not_rancher;
  // Where its containerd keeps the layers of overlay mounts, by the launcher's path. It need not exist yet.
  std::optional<sys::Path> snapshot_folder{};
  std::string_view selinux_policy{};
  bool needs_selinux_policy = false;  // to start at all
};

NodeRequirements node_requirements(const TenantView& tenant);

// Nothing where nothing is known against that Rancher in that mode.
std::optional<Finding> judge_cgroup_mode(const Version& rancher, cgroups::Mode mode);

// What `run` with no tenant file would most likely be given in this environment.
std::vector<std::string> typical_command(const Environment& environment);
// What `create` runs, unless it is given a command.
inline std::vector<std::string> default_command() {
  return {"k3s", "server"};
}

}  // namespace ranchshim::tenants
