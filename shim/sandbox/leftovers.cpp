#include "shim/sandbox/leftovers.h"

#include <csignal>

#include "sys/directory.h"
#include "sys/files.h"
#include "sys/text.h"

namespace ranchshim::shim {
namespace {

struct ProcessStatus {
  pid_t pid = 0;
  std::string name{};
  bool is_zombie = false;
  bool is_first_in_container = false;
  bool takes_term = false;
};

ProcessStatus parse_process_status(pid_t pid, std::string_view text) {
  ProcessStatus process{.pid = pid};
  for (const std::string_view line : sys::split(text, "\n")) {
    const auto words = sys::split(line);
    if (words.size() < 2) {
      continue;
    }
    if (words[0] == "Name:") {
      process.name = words[1];
    } else if (words[0] == "State:") {
      process.is_zombie = words[1] == "Z";
    } else if (words[0] == "Threads:") {
      process.is_zombie = process.is_zombie && words[1] == "1";
    } else if (words[0] == "NSpid:") {
      process.is_first_in_container = words.back() == "1";
    } else if (words[0] == "SigCgt:" || words[0] == "SigBlk:") {
      const std::uint64_t mask = sys::parse_number<std::uint64_t>(words[1], 16).value_or(0);
      process.takes_term = process.takes_term || (mask >> unsigned{SIGTERM - 1} & 1U) != 0;
    }
  }
  return process;
}

std::vector<ProcessStatus> other_processes() {
  std::vector<ProcessStatus> processes;
  for (const std::string& name : sys::Dir::open("/proc").list()) {
    try {
      if (const pid_t pid = sys::parse_number<pid_t>(name).value_or(0); pid > 1) {
        processes.push_back(parse_process_status(pid, sys::read_file(fmt::format("/proc/{}/status", pid))));
      }
    } catch (const sys::Error&) {
      continue;  // it has just ended
    }
  }
  return processes;
}

}  // namespace

Leftovers::Leftovers(std::string_view unawaited) : unawaited_(unawaited) {
  for (const ProcessStatus& process : other_processes()) {
    if (process.is_first_in_container && !process.takes_term) {
      never_signalled_.insert(process.pid);
    }
  }
}

bool Leftovers::any_may_end() const {
  return std::ranges::any_of(other_processes(), [&](const ProcessStatus& process) {
    return !process.is_zombie && !process.name.starts_with(unawaited_) &&
           !never_signalled_.contains(process.pid);
  });
}

}  // namespace ranchshim::shim
