// What a tenant may use, in terms that hold for both cgroup versions.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sys/units.h"

namespace ranchshim::cgroups {

struct CpuSet {
  std::vector<std::uint32_t> cpus;  // ascending, each once

  [[nodiscard]] std::size_t size() const { return cpus.size(); }
  [[nodiscard]] bool includes(const CpuSet& other) const;
  bool operator==(const CpuSet&) const = default;
};

// The kernel's list format, such as "0-3,8". It throws an Error that says how to write one.
CpuSet parse_cpuset(std::string_view text);
std::string to_string(const CpuSet& set);

inline constexpr std::uint32_t min_weight = 1;
inline constexpr std::uint32_t max_weight = 10000;

// For each second.
struct IoLimits {
  std::optional<std::uint64_t> read_bytes{};
  std::optional<std::uint64_t> write_bytes{};
  std::optional<std::uint64_t> read_operations{};
  std::optional<std::uint64_t> write_operations{};

  bool operator==(const IoLimits&) const = default;
};

struct Limits {
  std::optional<sys::Bytes> memory{};
  std::optional<sys::Bytes> memory_reserved{};
  std::optional<sys::Bytes> swap{};  // on top of `memory`
  std::optional<sys::Millicores> cpu{};
  // On cgroup v2's scale, where a sibling has 100.
  std::optional<std::uint32_t> cpu_weight{};
  std::optional<std::uint32_t> io_weight{};
  std::optional<CpuSet> cpuset{};
  std::optional<std::uint64_t> pids{};
  std::optional<IoLimits> io_max{};
  std::string io_disk{};  // "MAJOR:MINOR", of the disk that io_max is for

  bool operator==(const Limits&) const = default;
};

// The tightest bounds on a tenant, whoever set them. Nothing where only the machine bounds it.
struct Ceiling {
  std::optional<sys::Bytes> memory{};
  std::optional<sys::Millicores> cpu{};
};

}  // namespace ranchshim::cgroups
