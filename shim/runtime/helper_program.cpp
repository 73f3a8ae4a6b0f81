#include "shim/runtime/helper_program.h"

#include <unistd.h>
#include <cstdio>

#include "sys/files.h"
#include "sys/printable.h"
#include "sys/process.h"
#include "sys/text.h"

namespace ranchshim::shim {

std::string ProgramResult::complaint() const {
  const std::string said = sys::printable(sys::trim(output));
  return said.empty() ? fmt::format("it exited with status {}", status) : said;
}

ProgramResult run_program(const std::vector<std::string>& command) {
  const sys::Fd output = sys::make_memory_file("output");
  sys::Child child(0, [&] {
    ::dup2(output.get(), STDOUT_FILENO);
    ::dup2(output.get(), STDERR_FILENO);
    sys::reset_signals();
    ::execvp(command.front().c_str(), sys::c_strings(command).data());
    ::dprintf(STDERR_FILENO, "%s: %m", command.front().c_str());
    return 127;
  });
  const int status = child.wait().number();
  return {status, sys::read_file(output.proc_path())};
}

}  // namespace ranchshim::shim
