// How hard a tenant presses on memory, CPU and disk. Unlike Usage, it is cheap enough to read several times
// a second.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "cgroups/claim.h"
#include "cgroups/usage.h"

namespace ranchshim::cgroups {

// Of a cgroup and all beneath it.
struct MemoryStat {
  // Anonymous and shared memory, and the mapped pages of files: what cannot be reclaimed without harm.
  sys::Bytes working_set{};
  sys::Bytes page_cache{};
  // Evicted, and then read again. It only grows.
  sys::Bytes refaulted{};
};

// The text of a memory.stat of either version.
MemoryStat parse_memory_stat(std::string_view text);

struct Throttling {
  std::uint64_t periods = 0;
  std::uint64_t throttled_periods = 0;
};

struct Load {
  MemoryStat memory{};
  Throttling tenant_quota{};
  Throttling quota_above{};  // the nearest one at or above the launcher's cgroup
  std::optional<Pressure> pressure{};
};

Load read_load(std::span<const Claim> claims);

// A cgroup's inode number, which is the same in every container that sees the cgroup.
using CgroupId = std::uint64_t;

struct MemoryLimit {
  CgroupId cgroup = 0;
  sys::Path path{};
  sys::Bytes limit{};
  sys::Bytes usage{};
  sys::Bytes working_set{};

  // Whether the kernel must reclaim before the cgroup can grow.
  [[nodiscard]] bool is_reached() const { return usage.count >= limit.count - limit.count / 16; }
};

// v1 writes "no limit" as almost 2^63.
inline constexpr std::uint64_t v1_no_limit = std::uint64_t{1} << 62U;

// Nothing where the cgroup has no limit of its own.
std::optional<MemoryLimit> read_memory_limit(const sys::Path& cgroup, bool unified);

}  // namespace ranchshim::cgroups
