#include "cgroups/settings.h"

#include <algorithm>
#include <limits>

#include "cgroups/control.h"

namespace ranchshim::cgroups {
namespace {

constexpr std::string_view swap_remedy = "boot with swapaccount=1";
constexpr std::string_view quota_remedy = "use a kernel with CONFIG_CFS_BANDWIDTH";
constexpr std::string_view io_remedy = "load the bfq module and choose that scheduler for the disk";
constexpr std::string_view v1_reservation_file = "memory.soft_limit_in_bytes";
constexpr std::string_view v1_quota_file = "cpu.cfs_quota_us";

struct Quota {
  std::uint64_t microseconds;
  std::uint64_t period;
};

Quota quota_for(sys::Millicores cpu) {
  // The kernel takes no quota under 1 ms, so a very small share needs a longer period than usual.
  const std::uint64_t period = cpu.count < 10 ? 1'000'000 : 100'000;
  constexpr std::uint64_t more_than_any_machine = 10'000'000;
  return {std::min(cpu.count, more_than_any_machine) * (period / 1000), period};
}

// Both scales have their default at 100; BFQ's ends at 1000.
std::uint32_t bfq_weight(std::uint32_t weight) {
  return weight <= 100 ? weight : 100 + (weight - 100) / 11;
}

template <typename Number>
std::vector<Assignment> assign(std::string_view file, Number value) {
  return {{std::string(file), fmt::format("{}", value)}};
}

void add_v2(const Limits& limits, std::vector<Setting>& settings) {
  if (limits.memory) {
    settings.push_back({"memory", "memory", assign("memory.max", limits.memory->count)});
  }
  if (limits.memory_reserved) {
    settings.push_back({"memory_reserved", "memory", assign("memory.low", limits.memory_reserved->count)});
  }
  if (limits.swap) {
    settings.push_back({"swap", "memory", assign("memory.swap.max", limits.swap->count), swap_remedy});
  }
  if (limits.cpu) {
    const Quota quota = quota_for(*limits.cpu);
    settings.push_back(
        {"cpu", "cpu", {{"cpu.max", fmt::format("{} {}", quota.microseconds, quota.period)}}, quota_remedy});
  }
  if (limits.cpu_weight) {
    settings.push_back({"cpu_weight", "cpu", assign("cpu.weight", *limits.cpu_weight)});
  }
  if (limits.io_weight) {
    settings.push_back({"io_weight",
                        "io",
                        {{"io.weight", std::to_string(*limits.io_weight)},
                         {"io.bfq.weight", std::to_string(bfq_weight(*limits.io_weight))}},
                        io_remedy});
  }
  if (const auto& io = limits.io_max) {
    const auto text = [](std::optional<std::uint64_t> limit) {
      return limit ? std::to_string(*limit) : "max";
    };
    settings.push_back({"io_max", "io",
                        assign("io.max", fmt::format("{} rbps={} wbps={} riops={} wiops={}", limits.io_disk,
                                                     text(io->read_bytes), text(io->write_bytes),
                                                     text(io->read_operations), text(io->write_operations))),
                        "use a kernel with CONFIG_BLK_DEV_THROTTLING"});
  }
}

// v1 limits only the sum.
std::uint64_t memory_and_swap(const Limits& limits) {
  if (!limits.memory) {
    throw sys::Error("cannot apply resources.swap: cgroup v1 limits swap only together with memory",
                     "set resources.memory too, or remove resources.swap")
        .about("resources.swap");
  }
  const std::uint64_t room = std::numeric_limits<std::uint64_t>::max() - limits.memory->count;
  return limits.memory->count + std::min(limits.swap->count, room);
}

void add_v1(const Limits& limits, std::vector<Setting>& settings) {
  if (limits.io_max) {
    throw sys::Error(
        "cannot apply resources.io_max: cgroup v1 limits neither buffered writes nor the cgroups of the "
        "tenant's pods",
        "use cgroup v2, or remove resources.io_max")
        .about("resources.io_max");
  }
  if (limits.memory) {
    settings.push_back({"memory", "memory", assign("memory.limit_in_bytes", limits.memory->count)});
  }
  if (limits.memory_reserved) {
    settings.push_back({"memory_reserved", "memory",
                        assign(v1_reservation_file, limits.memory_reserved->count), "use cgroup v2"});
  }
  if (limits.swap) {
    settings.push_back(
        {"swap", "memory", assign("memory.memsw.limit_in_bytes", memory_and_swap(limits)), swap_remedy});
  }
  if (limits.cpu) {
    const Quota quota = quota_for(*limits.cpu);
    settings.push_back({"cpu", "cpu", assign("cpu.cfs_period_us", quota.period), quota_remedy});
    settings.push_back({"cpu", "cpu", assign(v1_quota_file, quota.microseconds), quota_remedy});
  }
  // Scaled so that v2's default becomes v1's: 1024 shares, and a weight of 500.
  if (limits.cpu_weight) {
    settings.push_back({"cpu_weight", "cpu", assign("cpu.shares", *limits.cpu_weight * 1024 / 100)});
  }
  if (limits.io_weight) {
    settings.push_back({"io_weight",
                        "io",
                        {{"blkio.weight", std::to_string(std::clamp(*limits.io_weight * 5, 10U, 1000U))},
                         {"blkio.bfq.weight", std::to_string(bfq_weight(*limits.io_weight))}},
                        io_remedy});
  }
}

}  // namespace

void Setting::apply(const sys::Dir& cgroup) const {
  bool applied = false;
  for (const auto& [file, value] : assignments) {
    try {
      cgroup.write(file, value);
      // The newest kernels keep this file, and ignore what is written to it.
      applied =
          applied || file != v1_reservation_file || parse_value(cgroup.read(file)) <= parse_value(value);
    } catch (const sys::Error& error) {
      if (error.code() == EINVAL && file == v1_quota_file) {
        // A cgroup above the top of our view has a smaller quota, which binds the tenant as well.
        applied = true;
      } else if (error.code() != ENOENT) {
        throw error.with_hint(fmt::format("the kernel refused {} for resources.{}: change it", value, key));
      }
    }
  }
  if (!applied) {
    throw unsupported();
  }
}

sys::Error Setting::unsupported() const {
  std::string files;
  for (const Assignment& assignment : assignments) {
    files += (files.empty() ? "" : " or ") + assignment.file;
  }
  return sys::Error(
      fmt::format("cannot apply resources.{}: this kernel's cgroups have no working {}", key, files),
      fmt::format("{}, or remove resources.{}", remedy, key));
}

std::vector<Setting> settings_for(const Limits& limits, Mode mode) {
  std::vector<Setting> settings;
  if (mode == Mode::v2) {
    add_v2(limits, settings);
  } else {
    add_v1(limits, settings);
  }
  if (limits.cpuset) {
    settings.push_back({"cpuset", "cpuset", assign("cpuset.cpus", to_string(*limits.cpuset))});
  }
  if (limits.pids) {
    // The kernel has no more pids than this, and refuses a larger limit.
    constexpr std::uint64_t all_pids = std::uint64_t{4} << 20U;
    settings.push_back({"pids", "pids", assign("pids.max", std::min(*limits.pids, all_pids))});
  }
  return settings;
}

}  // namespace ranchshim::cgroups
