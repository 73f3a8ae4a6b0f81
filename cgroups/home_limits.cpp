// The limits that lie above a Home, and what they mean for a tenant's.

#include <algorithm>

#include "cgroups/control.h"
#include "cgroups/home.h"
#include "sys/files.h"
#include "sys/machine.h"
#include "sys/text.h"

namespace ranchshim::cgroups {
namespace {

template <typename Value>
std::optional<Value> tighter(const std::optional<Value>& left, const std::optional<Value>& right) {
  if (left && right) {
    return std::min(*left, *right);
  }
  return left ? left : right;
}

// The smallest number that `read` finds in our cgroup and those that we can see above it.
template <typename Read>
std::optional<std::uint64_t> tightest(const Hierarchy* hierarchy, const Read& read) {
  std::optional<std::uint64_t> result;
  if (hierarchy != nullptr) {
    for (const sys::Path& cgroup : hierarchy->lineage()) {
      result = tighter(result, read(cgroup));
    }
  }
  return result;
}

// Room for the launcher, its relays' buffers and a few commands beside it.
sys::Bytes a_little_under(sys::Bytes limit) {
  const std::uint64_t room = std::clamp(limit.count / 32, sys::mebibytes(16).count, sys::mebibytes(64).count);
  constexpr std::uint64_t largest_page = std::uint64_t{64} << 10U;
  return {(limit.count - std::min(room, limit.count / 4)) / largest_page * largest_page};
}

}  // namespace

Limits Home::effective(const Limits& wanted) const {
  Limits limits = wanted;
  if (const auto above = limits.memory ? std::nullopt : memory_above()) {
    limits.memory = a_little_under(*above);
  }
  if (limits.cpu) {
    limits.cpu = tighter(limits.cpu, quota_above());
  }
  return limits;
}

Ceiling Home::ceiling(const Limits& effective) const {
  Ceiling result{tighter(effective.memory, memory_above()), tighter(effective.cpu, quota_above())};
  const auto cpus = effective.cpuset ? effective.cpuset : launcher_cpus();
  if (cpus && (effective.cpuset || cpus->size() < sys::online_cpus())) {
    result.cpu = tighter(result.cpu, std::optional(sys::Millicores{cpus->size() * 1000}));
  }
  return result;
}

std::optional<std::uint64_t> Home::pids_above() const {
  return tightest(hierarchy_of("pids"),
                  [](const sys::Path& cgroup) { return parse_value(read_control(cgroup / "pids.max")); });
}

std::optional<sys::Bytes> Home::memory_above() const {
  const Hierarchy* memory = hierarchy_of("memory");
  // v1 reports the tightest limit itself, those above our view included.
  const auto limit = memory != nullptr && !memory->unified
                         ? parse_field(read_control(memory->dir / "memory.stat"), "hierarchical_memory_limit")
                         : tightest(memory, [](const sys::Path& dir) {
                             return parse_value(read_control(dir / "memory.max"));
                           });
  return limit && *limit < v1_no_limit ? std::optional(sys::Bytes{*limit}) : std::nullopt;
}

std::vector<CgroupId> Home::memory_lineage() const {
  std::vector<CgroupId> ids;
  if (const Hierarchy* memory = hierarchy_of("memory")) {
    for (const sys::Path& cgroup : memory->lineage()) {
      if (const auto status = sys::stat_path(cgroup)) {
        ids.push_back(status->st_ino);
      }
    }
  }
  return ids;
}

std::vector<MemoryLimit> Home::memory_limits() const {
  std::vector<MemoryLimit> limits;
  if (const Hierarchy* memory = hierarchy_of("memory")) {
    for (const sys::Path& cgroup : memory->lineage()) {
      if (auto limit = read_memory_limit(cgroup, memory->unified)) {
        limits.push_back(std::move(*limit));
      }
    }
  }
  return limits;
}

std::optional<sys::Millicores> Home::quota_above() const {
  const auto count = tightest(hierarchy_of("cpu"), [&](const sys::Path& dir) -> std::optional<std::uint64_t> {
    const std::string text =
        mode() == Mode::v2 ? read_control(dir / "cpu.max")
                           : read_control(dir / "cpu.cfs_quota_us") + read_control(dir / "cpu.cfs_period_us");
    const auto words = sys::split(text);
    const auto quota = parse_value(text);
    const std::uint64_t period = words.size() == 2 ? parse_value(words[1]).value_or(0) : 0;
    if (!quota || period == 0) {
      return std::nullopt;
    }
    return std::max<std::uint64_t>(*quota * 1000 / period, 1);
  });
  return count ? std::optional(sys::Millicores{*count}) : std::nullopt;
}

std::optional<CpuSet> Home::launcher_cpus() const {
  const Hierarchy* cpuset = hierarchy_of("cpuset");
  const std::string text =
      cpuset == nullptr
          ? ""
          : read_control(cpuset->dir / (cpuset->unified ? "cpuset.cpus.effective" : "cpuset.effective_cpus"));
  return sys::trim(text).empty() ? std::nullopt : std::optional(parse_cpuset(text));
}

}  // namespace ranchshim::cgroups
