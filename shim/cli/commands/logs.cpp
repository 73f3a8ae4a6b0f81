#include <poll.h>
#include <unistd.h>

#include "shim/cli/commands/commands.h"
#include "shim/fleet/log_files.h"
#include "shim/runtime/log.h"
#include "shim/runtime/print.h"
#include "sys/printable.h"
#include "tenants/state/exit_status.h"
#include "tenants/state/registry.h"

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
  const tenants::Status tenant = tenants::find_tenant(options.name, options.data_dir);
  log::set_tenant(tenant.name);
  LogReader reader(tenant.data_dir);
  if (!reader.has_files() && !options.follow) {
    throw sys::Error(
        "it has no stored output",
        "only ranchshim up stores output; under ranchshim run, see kubectl logs, docker logs or journalctl");
  }
  const bool is_terminal = ::isatty(STDOUT_FILENO) == 1;
  sys::TerminalText terminal;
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
  return tenants::exit_status::success;
}

}  // namespace ranchshim::shim
