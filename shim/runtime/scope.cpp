#include "shim/runtime/scope.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "shim/runtime/helper_program.h"
#include "sys/error.h"
#include "sys/files.h"
#include "sys/printable.h"
#include "sys/process.h"
#include "sys/text.h"

namespace ranchshim::shim {
namespace {

using Argv = std::vector<std::string>;

sys::Error no_scope(std::string_view reason) {
  return sys::Error(fmt::format("cannot get a cgroup from systemd: {}", reason),
                    "run ranchshim as root where systemd-run works, or from a service with Delegate=yes");
}

Argv joined(Argv first, const Argv& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// What the command said, if it failed.
std::optional<std::string> failure_of(const Argv& command) {
  const ProgramResult result = run_program(command);
  return result.status == 0 ? std::nullopt : std::optional(result.complaint());
}

}  // namespace

void reexec_in_scope(std::string_view name) {
  // systemd-run keeps our pid, so the unit's name tells whether we have been here before.
  const std::string unit = fmt::format("ranchshim-{}-{}.scope", name, ::getpid());
  if (sys::read_file("/proc/self/cgroup").find(unit) != std::string::npos) {
    throw no_scope(fmt::format("{} is not ours to subdivide", unit));
  }
  const std::string program = std::filesystem::read_symlink("/proc/self/exe");
  Argv arguments = sys::read_cmdline();
  arguments.erase(arguments.begin());
  Argv runner = {"systemd-run",
                 "--scope",
                 "--quiet",
                 "--collect",
                 "--no-ask-password",
                 "--property=Delegate=yes",
                 "--property=TasksMax=infinity"};

  // Since version 254 systemd-run can replace $WORD in arguments. Older ones refuse the option.
  const Argv literal = {"--expand-environment=no"};
  const auto has_dollar = [](const std::string& word) { return word.find('$') != std::string::npos; };
  if ((has_dollar(program) || std::any_of(arguments.begin(), arguments.end(), has_dollar)) &&
      !failure_of({runner.front(), literal.front(), "--version"})) {
    runner = joined(runner, literal);
  }
  // After the exec, a failure of systemd-run would pass for the workload's exit status 1.
  if (const auto failure = failure_of(joined(runner, {"--", program, "--version"}))) {
    throw no_scope(*failure);
  }
  const Argv command = joined(
      joined(runner, {"--unit=" + unit, fmt::format("--description=ranchshim: {}", name), "--", program}),
      arguments);
  ::execvp(command.front().c_str(), sys::c_strings(command).data());
  throw no_scope(fmt::format("systemd-run: {}", std::strerror(errno)));
}

}  // namespace ranchshim::shim
