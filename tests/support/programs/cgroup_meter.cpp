// Runs a command in a tenant's cgroups alone, and prints what cgroups::Tree::usage() makes of it.
// usage: cgroup_meter MEMORY MILLICORES PIDS COMMAND...   (0 for no limit)
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <array>

#include "cgroups/tree.h"
#include "sys/mounts.h"
#include "sys/process.h"

namespace ranchshim {
namespace {

cgroups::Limits limits_from(std::span<char*> words) {
  cgroups::Limits limits;
  if (const sys::Bytes memory = sys::parse_bytes(words[0]); memory.count != 0) {
    limits.memory = memory;
    limits.swap = sys::Bytes{0};
  }
  if (const std::uint64_t cpu = std::stoull(words[1]); cpu != 0) {
    limits.cpu = sys::Millicores{cpu};
  }
  if (const std::uint64_t pids = std::stoull(words[2]); pids != 0) {
    limits.pids = pids;
  }
  return limits;
}

void measure(std::span<char*> words) {
  cgroups::Home home = cgroups::Home::find(sys::read_mountinfo());
  home.prepare();
  const cgroups::Tree tree(home, "metered", limits_from(words));
  sys::Child(CLONE_NEWPID | CLONE_NEWNS, [&] {
    tree.enter();
    sys::set_propagation("/", MS_REC | MS_PRIVATE);
    sys::detach_mounts("/sys/fs/cgroup");
    tree.mount_inside();
    return ::execvp(words[3], &words[3]);
  }).wait();
  const cgroups::Usage usage = tree.usage();
  constexpr std::array scopes{"none", "tenant", "above", "inside", "node"};
  fmt::print("cpu_time {}\nthrottled_time {}\nperiods {}\nthrottled_periods {}\nmemory {}\n",
             usage.cpu_time.count(), usage.throttled_time.count(), usage.periods, usage.throttled_periods,
             usage.memory.count);
  fmt::print("oom_kills {}\noom_scope {}\npids_limit_hits {}\ncpu_stall {}\n", usage.oom_kills,
             scopes.at(static_cast<std::size_t>(usage.oom_scope)), usage.pids_limit_hits,
             usage.pressure ? usage.pressure->cpu.some.count() : -1);
}

}  // namespace
}  // namespace ranchshim

int main(int count, char** words) {
  try {
    ranchshim::measure({words + 1, words + count});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
