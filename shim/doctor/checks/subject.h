// What is examined: this node, for the tenants that it is meant to carry.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tenants/spec/dry_run.h"

namespace ranchshim::shim::doctor {

enum class Occasion {
  node,          // doctor without tenant files
  tenant_files,  // doctor with them
  launch,
};

struct Subject {
  const tenants::Host& host;
  // Never empty. Without tenant files, one dry run stands for a Kubernetes tenant with no settings.
  std::span<const tenants::DryRun> dry_runs;
  // At least as many as there are dry runs. Those beyond are taken to be like the others.
  std::uint64_t tenants = 1;
  Occasion occasion = Occasion::launch;

  [[nodiscard]] bool runs_kubernetes() const;
  // Whether the node's own /etc and /run are ours, and not a container's.
  [[nodiscard]] bool sees_node_files() const;
  // From a sum over the dry runs to one over all the tenants.
  [[nodiscard]] std::uint64_t scaled(std::uint64_t sum) const { return sum * tenants / dry_runs.size(); }
  // The most that any one of the tenants asks for.
  [[nodiscard]] std::uint64_t largest(std::uint64_t tenants::Allowance::*share) const;
  // "1 tenant", "8 tenants"
  [[nodiscard]] std::string headcount() const;
};

inline const tenants::NodeRequirements& needs_of(const tenants::DryRun& tenant) {
  return tenant.reservation.requirements;
}

bool is_kubernetes(const tenants::DryRun& tenant);
bool has_user_namespace(const tenants::DryRun& tenant);
bool runs_kubelet(const tenants::DryRun& tenant);
bool has_only_legacy_iptables(const tenants::DryRun& tenant);

// The first number of a file under /proc/sys, by its sysctl name. Nothing where there is no such file.
std::optional<std::uint64_t> read_sysctl(std::string_view name);
// The commands that set it now and after a reboot.
std::string sysctl_remedy(std::string_view name, std::string_view value);
// Sorted. Empty for a folder that is missing or closed to us.
std::vector<sys::Path> entries_of(const sys::Path& folder);

}  // namespace ranchshim::shim::doctor
