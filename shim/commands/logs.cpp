#include <poll.h>
#include <unistd.h>

#include "shim/commands/commands.h"
#include "shim/exit_status.h"
#include "shim/logs/files.h"
#include "shim/logs/terminal_text.h"
#include "shim/output/log.h"
#include "shim/output/print.h"
#include "shim/state/registry.h"

namespace ranchshim::shim {
namespace {

// It polls, since inotify instances are what a node with many tenants runs out of first. False once
// nobody reads our output.
bool wait_for_more() {
  constexpr int interval_ms = 100;
  pollfd output{STDOUT_FILENO, 0, 0};
  return ::poll(&output, 1, interval_ms) <= 0;
}

}  // namespace

int logs(const LogsOptions& options) {
  const Status tenant = find_tenant(options.name, options.data_dir);
  log::set_tenant(tenant.name);
  LogReader reader(tenant.data_dir);
  if (!reader.has_files() && !options.follow) {
    throw sys::Error(
        "it has no stored output",
        "only ranchshim up stores output; under ranchshim run, see kubectl logs, docker logs or journalctl");
  }
  const bool is_terminal = ::isatty(STDOUT_FILENO) == 1;
  TerminalText terminal;
  do {
    for (std::string text = reader.read(); !text.empty(); text = reader.read()) {
      if (reader.take_gap()) {
        log::write(log::Level::warn, "some output was rotated away before it was read",
                   "read faster, or raise --max-log-size of ranchshim up");
      }
      print(is_terminal ? terminal.convert(text) : text);
    }
  } while (options.follow && tenants::peek_identity(tenant.data_dir) && wait_for_more());
  print(terminal.finish());
  return exit_status::success;
}

}  // namespace ranchshim::shim
