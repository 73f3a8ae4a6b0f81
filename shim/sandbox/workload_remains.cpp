#include "shim/sandbox/workload_remains.h"

#include <csignal>
#include <set>

#include "shim/sandbox/processes.h"

namespace ranchshim::shim {
namespace {

// For an etcd of its own to close. The API is down meanwhile.
constexpr std::chrono::milliseconds remains_grace{1500};

}  // namespace

WorkloadRemains::WorkloadRemains(pid_t session, const tenants::ContainerRuntime& runtime)
    : session_(session), runtime_(runtime), kill_at_(std::chrono::steady_clock::now() + remains_grace) {
  for (const pid_t pid : find()) {
    ::kill(pid, SIGTERM);
    ::kill(pid, SIGCONT);
  }
}

bool WorkloadRemains::are_gone() const {
  const std::vector<pid_t> left = find();
  if (std::chrono::steady_clock::now() >= kill_at_) {
    for (const pid_t pid : left) {
      ::kill(pid, SIGKILL);
    }
  }
  return left.empty();
}

std::vector<pid_t> WorkloadRemains::find() const {
  const std::vector<ProcessStatus> processes = other_processes();
  const auto is_shim = [&](const ProcessStatus& process) {
    return process.name.starts_with(runtime_.shim_prefix);
  };
  // A shim stays in containerd's session, with its runc, in a group of its own.
  std::set<pid_t> shim_groups;
  for (const ProcessStatus& process : processes) {
    if (is_shim(process) && process.group == process.pid) {
      shim_groups.insert(process.group);
    }
  }
  std::vector<pid_t> found;
  for (const ProcessStatus& process : processes) {
    if (!process.is_zombie && !process.is_in_container && !is_shim(process) &&
        !shim_groups.contains(process.group) &&
        (process.session == session_ || process.name == runtime_.daemon)) {
      found.push_back(process.pid);
    }
  }
  return found;
}

}  // namespace ranchshim::shim
