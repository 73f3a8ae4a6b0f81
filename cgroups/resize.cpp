#include "cgroups/resize.h"

#include <algorithm>
#include <limits>

#include "cgroups/control.h"
#include "cgroups/settings.h"
#include "sys/error.h"
#include "sys/text.h"

namespace ranchshim::cgroups {
namespace {

// The kernel takes this for no limit.
constexpr sys::Bytes unlimited_bytes{std::numeric_limits<std::int64_t>::max()};
constexpr std::uint32_t default_weight = 100;

template <typename Value>
std::optional<Value> if_changed(const std::optional<Value>& from, const std::optional<Value>& to,
                                const Value& lifted) {
  return from == to ? std::nullopt : std::optional(to.value_or(lifted));
}

// All but the CPU quota and the cpuset, which cannot be lifted by a number.
Limits difference(const Limits& from, const Limits& to, Mode mode) {
  Limits changed{.memory = if_changed(from.memory, to.memory, unlimited_bytes),
                 .memory_reserved = if_changed(from.memory_reserved, to.memory_reserved, {}),
                 .swap = if_changed(from.swap, to.swap, unlimited_bytes),
                 .cpu = from.cpu == to.cpu ? std::nullopt : to.cpu,
                 .cpu_weight = if_changed(from.cpu_weight, to.cpu_weight, default_weight),
                 .io_weight = if_changed(from.io_weight, to.io_weight, default_weight),
                 .pids = if_changed(from.pids, to.pids, std::numeric_limits<std::uint64_t>::max()),
                 .io_max = if_changed(from.io_max, to.io_max, {}),
                 .io_disk = to.io_max ? to.io_disk : from.io_disk};
  // v1 limits the sum of the two.
  if (mode != Mode::v2 && (from.swap || to.swap) && (changed.memory || changed.swap)) {
    changed.memory = to.memory.value_or(unlimited_bytes);
    changed.swap = to.swap.value_or(unlimited_bytes);
  }
  return changed;
}

CpuSet cpus_in(const std::string& text) {
  return sys::trim(text).empty() ? CpuSet{} : parse_cpuset(text);
}

// On v1 a child's CPUs must be among its parent's at every moment, and do not follow them.
void move_v1_cpus(const sys::Dir& cgroup, const CpuSet& wanted) {
  const CpuSet old = cpus_in(read_control(cgroup, "cpuset.cpus"));
  CpuSet both;
  std::ranges::set_union(old.cpus, wanted.cpus, std::back_inserter(both.cpus));
  cgroup.write("cpuset.cpus", to_string(both));
  for (const std::string& name : child_names(cgroup)) {
    const auto child = cgroup.subdir_if_exists(name);
    if (const CpuSet theirs = child ? cpus_in(read_control(*child, "cpuset.cpus")) : CpuSet{};
        theirs.size() > 0) {
      // One that the tenant has pinned keeps what it can.
      CpuSet kept;
      std::ranges::set_intersection(theirs.cpus, wanted.cpus, std::back_inserter(kept.cpus));
      move_v1_cpus(*child, theirs == old || kept.size() == 0 ? wanted : kept);
    }
  }
  cgroup.write("cpuset.cpus", to_string(wanted));
}

void move_cpus(const Claim& claim, const std::optional<CpuSet>& cpus) {
  const Hierarchy& hierarchy = claim.hierarchy();
  const char* const ours = hierarchy.unified ? "cpuset.cpus.effective" : "cpuset.effective_cpus";
  const CpuSet wanted = cpus ? *cpus : cpus_in(read_control(hierarchy.dir / ours));
  hierarchy.unified ? claim.dir().write("cpuset.cpus", to_string(wanted)) : move_v1_cpus(claim.dir(), wanted);
}

// v1 refuses a quota below that of a cgroup beneath, and Setting::apply() takes that for one above.
void require_v1_quota(const Claim& claim, const Setting& quota) {
  const auto& [file, value] = quota.assignments.front();
  if (sys::trim(claim.dir().read(file)) != value) {
    throw sys::Error(
        "cannot apply resources.cpu: on cgroup v1 it must be at least the CPU limit of each pod in the "
        "tenant, and at most any limit above the launcher",
        "lower the limit of the largest pod first, or choose another value");
  }
}

}  // namespace

void rewrite_limits(const Home& home, std::span<const Claim> claims, const Limits& from, const Limits& to) {
  const bool is_v2 = home.mode() == Mode::v2;
  // It throws for what the mode cannot express.
  static_cast<void>(settings_for(to, home.mode()));
  const Limits changed = difference(from, to, home.mode());
  const std::vector<Setting> settings = settings_for(changed, home.mode());
  for (const Claim& claim : claims) {
    const Hierarchy& hierarchy = claim.hierarchy();
    // At no moment may the memory limit be above that on the sum.
    if (!is_v2 && from.swap && changed.swap && hierarchy.has("memory")) {
      claim.dir().write("memory.memsw.limit_in_bytes", "-1");
    }
    if (from.cpu && !to.cpu && hierarchy.has("cpu")) {
      claim.dir().write(is_v2 ? "cpu.max" : "cpu.cfs_quota_us", is_v2 ? "max" : "-1");
    }
    if (from.cpuset != to.cpuset && hierarchy.has("cpuset")) {
      move_cpus(claim, to.cpuset);
    }
    for (const Setting& setting : settings) {
      if (!hierarchy.has(setting.controller)) {
        continue;
      }
      setting.apply(claim.dir());
      if (!is_v2 && setting.key == "cpu") {
        require_v1_quota(claim, setting);
      }
    }
  }
}

}  // namespace ranchshim::cgroups
