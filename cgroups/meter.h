// Reads a tree's counters, and makes up for those that a kernel does not sum over its cgroups.
#pragma once

#include <sys/types.h>

#include <map>
#include <span>
#include <string_view>

#include "cgroups/claim.h"
#include "cgroups/oom_notifier.h"
#include "cgroups/usage.h"
#include "sys/fd.h"

namespace ranchshim::cgroups {

// The text of a NAME.pressure file.
std::optional<Stall> parse_stall(std::string_view text);

// Nothing where the kernel does not report it.
std::optional<Pressure> read_pressure(const sys::Dir& cgroup);

class Meter {
 public:
  // The claims must outlive it. It must be made before anything runs in them.
  explicit Meter(std::span<const Claim> claims);

  Usage read();
  [[nodiscard]] OomNotifier oom_notifier() const { return OomNotifier(claim_with("memory")); }

 private:
  // The sum of one counter over a tree. It keeps what it last saw of cgroups that have since gone.
  class Tally {
   public:
    std::uint64_t update(const sys::Dir& top, const char* file, std::string_view key);

   private:
    std::map<ino_t, std::uint64_t> counts_;
  };

  // v1: how often a cgroup, or any above it, has run out of memory.
  class OomAlarm {
   public:
    OomAlarm() = default;
    explicit OomAlarm(const sys::Dir& cgroup);
    std::uint64_t count();

   private:
    sys::Fd event_;
    std::uint64_t count_ = 0;
  };

  [[nodiscard]] const Claim* claim_with(std::string_view controller) const;
  void read_cpu(Usage& usage) const;
  void read_memory_v1(const Claim& claim, Usage& usage);
  void read_memory_v2(const Claim& claim, Usage& usage);
  void read_pids(const Claim& claim, Usage& usage);

  std::span<const Claim> claims_;
  const Claim* unified_ = nullptr;
  Tally oom_kills_;
  Tally ooms_;
  Tally refused_forks_;
  OomAlarm tenant_alarm_;
  OomAlarm home_alarm_;
  std::uint64_t earlier_ooms_above_ = 0;
  bool ran_out_inside_ = false;
};

}  // namespace ranchshim::cgroups
