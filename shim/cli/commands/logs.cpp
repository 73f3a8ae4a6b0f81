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

// Puts the time before each line.
class LineStamper {
 public:
  std::string stamp(std::string_view text, std::optional<std::time_t> time) {
    const std::string prefix = fmt::format("{:<20} ", time ? sys::timestamp(*time) : "-");
    std::string stamped;
    while (!text.empty()) {
      const std::string_view part = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
      stamped.append(std::exchange(is_at_line_start_, part.ends_with('\n')) ? prefix : "").append(part);
      text.remove_prefix(part.size());
    }
    return stamped;
  }

 private:
  bool is_at_line_start_ = true;
};

std::string_view last_lines(std::string_view text, std::size_t count) {
  std::size_t start = text.size();
  for (; count > 0 && start > 0; --count) {
    // The byte before `start` ends the line that we are passing.
    start = start < 2 ? 0 : text.rfind('\n', start - 2) + 1;
  }
  return text.substr(start);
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
  const auto show = [&](std::string_view text) { print(is_terminal ? terminal.convert(text) : text); };
  LineStamper stamper;
  // Only what was there at first is cut.
  std::optional<std::size_t> tail = options.tail;
  do {
    std::string held_back;
    for (std::string text = reader.read(); !text.empty(); text = reader.read()) {
      if (reader.take_gap()) {
        log::write(log::Level::warn, "some output was rotated away before it was read",
                   "read faster, or raise --max-log-size of ranchshim up");
      }
      text = options.timestamps ? stamper.stamp(text, reader.time()) : text;
      tail ? static_cast<void>(held_back += text) : show(text);
    }
    show(last_lines(held_back, std::exchange(tail, std::nullopt).value_or(0)));
  } while (options.follow && tenants::peek_identity(tenant.data_dir) && wait_for_more());
  print(terminal.finish());
  return tenants::exit_status::success;
}

}  // namespace ranchshim::shim
