#include "cgroups/leaf.h"

#include <chrono>

#include "cgroups/control.h"
#include "sys/files.h"
#include "sys/retry.h"
#include "sys/text.h"

namespace ranchshim::cgroups {
namespace {

std::vector<pid_t> processes_in(const sys::Path& cgroup) {
  const std::string text = read_control(cgroup / "cgroup.procs");
  std::vector<pid_t> pids;
  for (const std::string_view word : sys::split(text)) {
    pids.push_back(sys::parse_number<pid_t>(word).value_or(0));
  }
  return pids;
}

bool is_stranger(pid_t pid) {
  if (pid == 0) {
    return true;
  }
  const auto ours = sys::stat_path("/proc/self/exe");
  const auto theirs = sys::stat_path(fmt::format("/proc/{}/exe", pid));
  if (!ours || !theirs) {
    // One that is ending has no program any more, and is in nobody's way.
    return errno != ENOENT;
  }
  return ours->st_dev != theirs->st_dev || ours->st_ino != theirs->st_ino;
}

void require_movable(const sys::Path& cgroup, pid_t pid, ForeignProcesses foreign) {
  if (pid == 0) {
    throw sys::Error(
        fmt::format("cannot subdivide the cgroup {}: it holds processes from outside our PID namespace",
                    cgroup),
        "give this container a cgroup of its own");
  }
  if (foreign == ForeignProcesses::refuse && is_stranger(pid)) {
    throw sys::Error(
        fmt::format("cannot subdivide the cgroup {}: process {} is in it, and is not ours to move", cgroup,
                    pid),
        "start ranchshim in a cgroup of its own: make one, write the shell's pid to its cgroup.procs, and "
        "exec ranchshim");
  }
}

void move_to_leaf(const sys::Dir& cgroup, pid_t pid) {
  try {
    cgroup.make_subdir(launcher_leaf, 0755).write("cgroup.procs", std::to_string(pid));
  } catch (const sys::Error& error) {
    if (error.code() != ESRCH) {
      throw;
    }
  }
}

}  // namespace

std::vector<pid_t> foreign_processes_in(const sys::Path& cgroup) {
  std::vector<pid_t> pids = processes_in(cgroup);
  std::erase_if(pids, [](pid_t pid) { return !is_stranger(pid); });
  return pids;
}

void require_movable(const sys::Path& cgroup, ForeignProcesses foreign) {
  if (is_true_root(cgroup, true)) {
    return;
  }
  for (const pid_t pid : processes_in(cgroup)) {
    require_movable(cgroup, pid, foreign);
  }
}

void vacate_and_delegate(const sys::Path& cgroup, ForeignProcesses foreign) {
  using namespace std::chrono_literals;
  const sys::Dir dir = sys::Dir::open(cgroup);
  // The true root is free of the rule.
  const bool must_be_empty = !is_true_root(cgroup, true);
  sys::Retry retry(10s);
  while (true) {
    for (const pid_t pid : must_be_empty ? processes_in(cgroup) : std::vector<pid_t>{}) {
      require_movable(cgroup, pid, foreign);
      move_to_leaf(dir, pid);
    }
    try {
      delegate_controllers(dir);
      return;
    } catch (const sys::Error& error) {
      if (error.code() != EBUSY) {
        throw error.with_hint("the cgroup must be of type \"domain\", and hold no real-time process");
      }
      // A process forked while we moved its parent, or one that is ending has not left yet.
      if (!retry.wait()) {
        throw error.with_hint("processes keep arriving in that cgroup: start ranchshim in one of its own");
      }
    }
  }
}

}  // namespace ranchshim::cgroups
