// `backup` and `restore` as the launcher has them. ranchshim-backup is the same program with the real two
// in place of this file: they need libarchive, whose ICU every launch would otherwise load.
#include <unistd.h>

#include "shim/cli/commands/commands.h"
#include "sys/error.h"
#include "sys/files.h"
#include "sys/process.h"

namespace ranchshim::shim {
namespace {

[[noreturn]] void hand_over() {
  const sys::Path program = sys::real_path("/proc/self/exe").replace_filename("ranchshim-backup");
  const std::vector<std::string> arguments = sys::read_cmdline();
  ::execv(program.c_str(), sys::c_strings(arguments).data());
  const int code = errno;
  throw sys::Error::system(code, fmt::format("run {}", program), "install it beside ranchshim");
}

}  // namespace

int backup(const BackupOptions& /*options*/) {
  hand_over();
}

int restore(const RestoreOptions& /*options*/) {
  hand_over();
}

}  // namespace ranchshim::shim
