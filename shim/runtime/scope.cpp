#include "shim/runtime/scope.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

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
  const sys::Fd output = sys::make_memory_file("systemd-run");
  sys::Child child(0, [&] {
    ::dup2(output.get(), STDOUT_FILENO);
    ::dup2(output.get(), STDERR_FILENO);
    ::execvp(command.front().c_str(), sys::c_strings(command).data());
    ::dprintf(STDERR_FILENO, "%s: %m", command.front().c_str());
    return 127;
  });
  const int status = child.wait().number();
  if (status == 0) {
    return std::nullopt;
  }
  const std::string said = sys::printable(sys::trim(sys::read_file(output.proc_path())));
  return said.empty() ? fmt::format("{} exited with status {}", command.front(), status) : said;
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
