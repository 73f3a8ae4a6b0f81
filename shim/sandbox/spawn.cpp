#include "shim/sandbox/spawn.h"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shim/runtime/messages.h"
#include "tenants/rootfs/workload.h"
#include "tenants/state/exit_status.h"

namespace ranchshim::shim {
namespace {

void take_streams(const Streams& streams) {
  for (int number = 0; const int fd : streams) {
    sys::check(::dup2(fd, number++), "hand the command its streams");
  }
  const auto* const terminal = std::find_if(streams.begin(), streams.end(), ::isatty);
  if (terminal != streams.end()) {
    sys::check(::ioctl(*terminal, TIOCSCTTY, 0), "give the command its terminal");
  }
}

// Paths that start at such a descriptor lead to the caller's files, past every cover.
void refuse_directories_as_streams() {
  for (int fd = 0; const char* name : {"stdin", "stdout", "stderr"}) {
    if (struct stat status{}; ::fstat(fd++, &status) == 0 && S_ISDIR(status.st_mode)) {
      throw sys::Error(fmt::format("cannot give the command a directory as its {}", name),
                       "redirect it to a file, a pipe or /dev/null");
    }
  }
}

[[noreturn]] void execute(const tenants::Workload& program) {
  std::vector<std::string> assignments;
  for (const auto& [name, value] : program.environment) {
    assignments.push_back(fmt::format("{}={}", name, value));
  }
  const std::vector<char*> arguments = sys::c_strings(program.command);
  const std::vector<char*> environment = sys::c_strings(assignments);
  int reason = ENOENT;
  for (const sys::Path& candidate :
       tenants::command_candidates(program.command.front(), program.environment)) {
    ::execve(candidate.c_str(), arguments.data(), environment.data());
    reason = errno == ENOENT || errno == ENOTDIR ? reason : errno;
  }
  throw tenants::CommandError::from_errno(program.command.front(), reason);
}

[[noreturn]] void become(const tenants::Workload& program, const std::optional<Streams>& streams,
                         const sys::Channel& parent) noexcept {
  try {
    sys::check(::setsid(), "start a session");
    if (streams) {
      take_streams(*streams);
    }
    refuse_directories_as_streams();
    const int entered = ::chdir(program.workdir.c_str());
    // `exec` and a check's command must go on working in a tenant that has outlived the directory.
    const bool falls_back =
        entered < 0 && program.has_default_workdir && (errno == ENOENT || errno == ENOTDIR);
    sys::check(falls_back ? ::chdir("/") : entered, "enter the working directory {}", program.workdir);
    sys::reset_signals();
    execute(program);
  } catch (const std::exception& error) {
    send(parent, message::Failed::from(error));
  }
  ::_exit(tenants::exit_status::refused);
}

}  // namespace

pid_t spawn(const tenants::Workload& program, const std::optional<Streams>& streams) {
  auto [parent_end, child_end] = sys::Channel::pair();
  const pid_t pid = ::fork();
  if (pid == 0) {
    become(program, streams, child_end);
  }
  if (const int code = errno; pid < 0) {
    throw sys::Error::system(code, "start a process in the tenant",
                             code == EAGAIN ? "raise resources.pids" : "")
        .about(code == EAGAIN ? "resources.pids" : std::string());
  }
  child_end = sys::Channel(sys::Fd());
  // A successful exec closes the child's end.
  if (const auto report = receive(parent_end)) {
    std::get<message::Failed>(report->message).raise();
  }
  return pid;
}

}  // namespace ranchshim::shim
