// What is examined: this node, for the tenants that it is meant to carry.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tenants/spec/plan.h"

namespace ranchshim::shim::doctor {

enum class Occasion {
  node,          // doctor without tenant files
  tenant_files,  // doctor with them
  launch,
};

struct Subject {
  const tenants::Host& host;
  // Never empty. Without tenant files, one plan stands for a Kubernetes tenant with no settings.
  std::span<const tenants::Plan> plans;
  // At least as many as there are plans. Those beyond are taken to be like the others.
  std::uint64_t tenants = 1;
  Occasion occasion = Occasion::launch;

  [[nodiscard]] bool runs_kubernetes() const;
  // Whether the node's own /etc and /run are ours, and not a container's.
  [[nodiscard]] bool sees_node_files() const;
  // From a sum over the plans to one over all the tenants.
  [[nodiscard]] std::uint64_t scaled(std::uint64_t sum) const { return sum * tenants / plans.size(); }
  // "1 tenant", "8 tenants"
  [[nodiscard]] std::string headcount() const;
};

bool is_kubernetes(const tenants::Plan& plan);
bool has_user_namespace(const tenants::Plan& plan);
bool runs_kubelet(const tenants::Plan& plan);
// The images of Rancher 2.6.4 to 2.14 have no other iptables, and no modprobe.
bool has_only_legacy_iptables(const tenants::Plan& plan);

// The first number of a file under /proc/sys, by its sysctl name. Nothing where there is no such file.
std::optional<std::uint64_t> read_sysctl(std::string_view name);
// The commands that set it now and after a reboot.
std::string sysctl_remedy(std::string_view name, std::string_view value);
// Sorted. Empty for a folder that is missing or closed to us.
std::vector<sys::Path> entries_of(const sys::Path& folder);

}  // namespace ranchshim::shim::doctor
