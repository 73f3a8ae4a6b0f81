#include "cgroups/meter.h"

#include <sys/eventfd.h>

#include <algorithm>

#include "cgroups/control.h"
#include "sys/text.h"

namespace ranchshim::cgroups {
namespace {

using std::chrono::microseconds;

std::uint64_t value_in(const sys::Dir& cgroup, const char* file) {
  return parse_value(read_control(cgroup, file)).value_or(0);
}

std::uint64_t field_in(std::string_view text, std::string_view key) {
  return parse_field(text, key).value_or(0);
}

// A kernel that has NAME.events.local sums NAME.events over the tree, unless told not to.
bool sums_events(const Claim& claim, const std::string& controller) {
  return claim.dir().stat(controller + ".events.local") &&
         !claim.hierarchy().has_option(controller + "_localevents");
}

// v2: how often this cgroup's own limit was reached with nothing left to reclaim.
std::uint64_t tenant_ooms(const sys::Path& cgroup) {
  const std::string local = read_control(cgroup / "memory.events.local");
  return field_in(local.empty() ? read_control(cgroup / "memory.events") : local, "oom");
}

std::uint64_t ooms_above(const Hierarchy& hierarchy) {
  std::uint64_t count = 0;
  for (const sys::Path& cgroup : hierarchy.lineage()) {
    count += tenant_ooms(cgroup);
  }
  return count;
}

// v1 does not say whose limit killed. A cgroup that has been full and has had a kill in it is the suspect.
bool ran_out_beneath(const sys::Dir& top) {
  std::vector<sys::Path> full;
  bool found = false;
  for_each_cgroup(top, [&](const sys::Dir& cgroup) {
    if (value_in(cgroup, "memory.max_usage_in_bytes") >=
        value_in(cgroup, "memory.limit_in_bytes") / 16 * 15) {
      full.push_back(cgroup.path());
    }
    if (field_in(read_control(cgroup, "memory.oom_control"), "oom_kill") > 0) {
      found |= std::any_of(full.begin(), full.end(), [&](const sys::Path& suspect) {
        return suspect != top.path() && sys::is_within(cgroup.path(), suspect);
      });
    }
  });
  return found;
}

OomScope scope_of(std::uint64_t kills, bool tenant, bool above, bool inside) {
  if (kills == 0) {
    return OomScope::none;
  }
  if (tenant) {
    return OomScope::tenant;
  }
  if (above) {
    return OomScope::above;
  }
  return inside ? OomScope::inside : OomScope::node;
}

}  // namespace

std::optional<Stall> parse_stall(std::string_view text) {
  const auto total = [&](std::string_view kind) -> std::optional<microseconds> {
    constexpr std::string_view label = "total=";
    for (const std::string_view line : sys::split(text, "\n")) {
      if (const std::size_t at = line.find(label); line.starts_with(kind) && at != std::string_view::npos) {
        const std::uint64_t count = parse_value(line.substr(at + label.size())).value_or(0);
        return microseconds(std::min<std::uint64_t>(count, microseconds::max().count()));
      }
    }
    return std::nullopt;
  };
  // Kernels before 5.13 have no "full" line for CPU.
  const auto some = total("some ");
  return some ? std::optional(Stall{*some, total("full ").value_or(microseconds{})}) : std::nullopt;
}

std::optional<Pressure> read_pressure(const sys::Dir& cgroup) {
  const auto cpu = parse_stall(read_control(cgroup, "cpu.pressure"));
  const auto memory = parse_stall(read_control(cgroup, "memory.pressure"));
  const auto io = parse_stall(read_control(cgroup, "io.pressure"));
  return cpu && memory && io ? std::optional(Pressure{*cpu, *memory, *io}) : std::nullopt;
}

std::uint64_t Meter::Tally::update(const sys::Dir& top, const char* file, std::string_view key) {
  for_each_cgroup(top, [&](const sys::Dir& cgroup) {
    struct stat status {};
    const std::uint64_t count = field_in(read_control(cgroup, file), key);
    if (count > 0 && ::fstat(cgroup.fd(), &status) == 0) {
      counts_[status.st_ino] = std::max(counts_[status.st_ino], count);
    }
  });
  std::uint64_t sum = 0;
  for (const auto& [inode, count] : counts_) {
    sum += count;
  }
  return sum;
}

Meter::OomAlarm::OomAlarm(const sys::Dir& cgroup) : event_(open_oom_event(cgroup)) {}

std::uint64_t Meter::OomAlarm::count() {
  if (eventfd_t news = 0; ::eventfd_read(event_.get(), &news) == 0) {
    count_ += news;
  }
  return count_;
}

Meter::Meter(std::span<const Claim> claims) : claims_(claims) {
  for (const Claim& claim : claims) {
    if (claim.hierarchy().unified) {
      unified_ = &claim;
    }
  }
  if (const Claim* memory = claim_with("memory"); memory != nullptr && memory == unified_) {
    earlier_ooms_above_ = ooms_above(memory->hierarchy());
  } else if (memory != nullptr) {
    home_alarm_ = OomAlarm(sys::Dir::open(memory->hierarchy().dir));
    tenant_alarm_ = OomAlarm(memory->dir());
  }
}

const Claim* Meter::claim_with(std::string_view controller) const {
  const auto found = std::find_if(claims_.begin(), claims_.end(),
                                  [&](const Claim& claim) { return claim.hierarchy().has(controller); });
  return found == claims_.end() ? nullptr : &*found;
}

void Meter::read_cpu(Usage& usage) const {
  if (const Claim* accounting = claim_with("cpuacct")) {
    usage.cpu_time = microseconds(value_in(accounting->dir(), "cpuacct.usage") / 1000);
  } else if (unified_ != nullptr) {
    usage.cpu_time = microseconds(field_in(read_control(unified_->dir(), "cpu.stat"), "usage_usec"));
  }
  if (const Claim* cpu = claim_with("cpu")) {
    const std::string stat = read_control(cpu->dir(), "cpu.stat");
    usage.periods = field_in(stat, "nr_periods");
    usage.throttled_periods = field_in(stat, "nr_throttled");
    usage.throttled_time = microseconds(cpu == unified_ ? field_in(stat, "throttled_usec")
                                                        : field_in(stat, "throttled_time") / 1000);
  }
}

void Meter::read_memory_v1(const Claim& claim, Usage& usage) {
  usage.memory = {value_in(claim.dir(), "memory.usage_in_bytes")};
  usage.oom_kills = oom_kills_.update(claim.dir(), "memory.oom_control", "oom_kill");
  ran_out_inside_ = ran_out_inside_ || (usage.oom_kills > 0 && ran_out_beneath(claim.dir()));
  // The kernel tells a cgroup before its children. Read the other way round, an event on its way down
  // cannot pass for the tenant's own.
  const std::uint64_t at_tenant = tenant_alarm_.count();
  const std::uint64_t at_home = home_alarm_.count();
  usage.oom_scope = scope_of(usage.oom_kills, at_tenant > at_home, at_home > 0, ran_out_inside_);
}

void Meter::read_memory_v2(const Claim& claim, Usage& usage) {
  const sys::Dir& dir = claim.dir();
  usage.memory = {value_in(dir, "memory.current")};
  std::uint64_t ooms = 0;
  if (sums_events(claim, "memory")) {
    const std::string events = read_control(dir, "memory.events");
    usage.oom_kills = field_in(events, "oom_kill");
    ooms = field_in(events, "oom");
  } else {
    usage.oom_kills = oom_kills_.update(dir, "memory.events", "oom_kill");
    ooms = ooms_.update(dir, "memory.events", "oom");
  }
  usage.oom_scope = scope_of(usage.oom_kills, tenant_ooms(dir.path()) > 0,
                             ooms_above(claim.hierarchy()) > earlier_ooms_above_, ooms > 0);
}

void Meter::read_pids(const Claim& claim, Usage& usage) {
  const sys::Dir& dir = claim.dir();
  usage.pids = value_in(dir, "pids.current");
  if (sums_events(claim, "pids")) {
    usage.pids_limit_hits = field_in(read_control(dir, "pids.events.local"), "max");
    return;
  }
  // Elsewhere a refused fork is counted where it was tried, whichever limit refused it.
  const auto limit = parse_value(read_control(dir, "pids.max"));
  if (limit && parse_value(read_control(dir, "pids.peak")).value_or(*limit) >= *limit) {
    usage.pids_limit_hits = refused_forks_.update(dir, "pids.events", "max");
  }
}

Usage Meter::read() {
  Usage usage;
  read_cpu(usage);
  if (const Claim* memory = claim_with("memory"); memory != nullptr && memory == unified_) {
    read_memory_v2(*memory, usage);
  } else if (memory != nullptr) {
    read_memory_v1(*memory, usage);
  }
  if (const Claim* pids = claim_with("pids")) {
    read_pids(*pids, usage);
  }
  if (unified_ != nullptr) {
    usage.pressure = read_pressure(unified_->dir());
  }
  return usage;
}

}  // namespace ranchshim::cgroups
