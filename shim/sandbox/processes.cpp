#include "shim/sandbox/processes.h"

#include <csignal>

#include "sys/directory.h"
#include "sys/error.h"
#include "sys/files.h"
#include "sys/text.h"

namespace ranchshim::shim {
namespace {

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
      process.is_in_container = words.size() > 2;
      process.is_first_in_container = words.back() == "1";
    } else if (words[0] == "NSpgid:") {
      process.group = sys::parse_number<pid_t>(words[1]).value_or(0);
    } else if (words[0] == "NSsid:") {
      process.session = sys::parse_number<pid_t>(words[1]).value_or(0);
    } else if (words[0] == "SigCgt:" || words[0] == "SigBlk:") {
      const std::uint64_t mask = sys::parse_number<std::uint64_t>(words[1], 16).value_or(0);
      process.takes_term = process.takes_term || (mask >> unsigned{SIGTERM - 1} & 1U) != 0;
    }
  }
  return process;
}

}  // namespace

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

}  // namespace ranchshim::shim
