#include "cgroups/load.h"

#include <unistd.h>

#include "cgroups/control.h"
#include "cgroups/meter.h"
#include "sys/files.h"

namespace ranchshim::cgroups {
namespace {

Throttling read_throttling(const sys::Path& cgroup) {
  const std::string stat = read_control(cgroup / "cpu.stat");
  return {parse_field(stat, "nr_periods").value_or(0), parse_field(stat, "nr_throttled").value_or(0)};
}

// Only a cgroup with a quota counts periods.
Throttling read_throttling_above(const Hierarchy& hierarchy) {
  for (const sys::Path& cgroup : hierarchy.lineage()) {
    if (const Throttling throttling = read_throttling(cgroup); throttling.periods > 0) {
      return throttling;
    }
  }
  return {};
}

}  // namespace

MemoryStat parse_memory_stat(std::string_view text) {
  const auto sum = [&](std::initializer_list<std::string_view> keys) {
    std::uint64_t total = 0;
    for (const std::string_view key : keys) {
      total += parse_field(text, key).value_or(0);
    }
    return total;
  };
  const auto page_size = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  if (!parse_field(text, "total_rss")) {
    // Linux 5.9 split the count of refaults in two.
    return {{sum({"anon", "shmem", "file_mapped"})},
            {sum({"file"})},
            {page_size * sum({"workingset_refault", "workingset_refault_anon", "workingset_refault_file"})}};
  }
  // An older v1 counts no refaults, but does count major faults, each of which reads at least this far
  // around.
  constexpr std::uint64_t pages_per_fault = 8;
  const std::uint64_t refaults = parse_field(text, "total_workingset_refault_file")
                                     ? sum({"total_workingset_refault_anon", "total_workingset_refault_file"})
                                     : pages_per_fault * sum({"total_pgmajfault"});
  return {{sum({"total_rss", "total_shmem", "total_mapped_file"})},
          {sum({"total_cache"})},
          {page_size * refaults}};
}

Load read_load(std::span<const Claim> claims) {
  Load load;
  for (const Claim& claim : claims) {
    if (claim.hierarchy().has("memory")) {
      load.memory = parse_memory_stat(read_control(claim.dir(), "memory.stat"));
    }
    if (claim.hierarchy().has("cpu")) {
      load.tenant_quota = read_throttling(claim.dir().path());
      load.quota_above = read_throttling_above(claim.hierarchy());
    }
    if (claim.hierarchy().unified) {
      load.pressure = read_pressure(claim.dir());
    }
  }
  return load;
}

std::optional<MemoryLimit> read_memory_limit(const sys::Path& cgroup, bool unified) {
  const auto value = [&](const char* file) { return parse_value(read_control(cgroup / file)); };
  // Above memory.high the kernel reclaims as hard as it does at memory.max.
  const std::uint64_t limit = unified ? std::min(value("memory.max").value_or(v1_no_limit),
                                                 value("memory.high").value_or(v1_no_limit))
                                      : value("memory.limit_in_bytes").value_or(v1_no_limit);
  const auto status = limit < v1_no_limit ? sys::stat_path(cgroup) : std::nullopt;
  if (!status) {
    return std::nullopt;
  }
  return MemoryLimit{.cgroup = status->st_ino,
                     .path = cgroup,
                     .limit = {limit},
                     .usage = {value(unified ? "memory.current" : "memory.usage_in_bytes").value_or(0)},
                     .working_set = parse_memory_stat(read_control(cgroup / "memory.stat")).working_set};
}

}  // namespace ranchshim::cgroups
