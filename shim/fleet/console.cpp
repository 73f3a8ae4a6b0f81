#include "shim/fleet/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <map>

#include "shim/runtime/log.h"
#include "shim/runtime/table.h"
#include "sys/printable.h"

namespace ranchshim::shim {
namespace {

// The terminal cuts long rows itself, so each takes one line whatever its characters' widths.
constexpr std::string_view wrapping_off = "\x1b[?7l";
constexpr std::string_view wrapping_on = "\x1b[?7h";

bool is_capable_terminal() {
  const char* const kind = std::getenv("TERM");
  return ::isatty(STDOUT_FILENO) == 1 && ::isatty(STDERR_FILENO) == 1 &&
         (kind == nullptr || std::string_view(kind) != "dumb");
}

std::size_t screen_height() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 ? size.ws_row : 24;
}

std::vector<std::string> row_of(const tenants::Status& tenant) {
  const bool is_placed = tenant.address != netns::Address{};
  return {tenant.name,
          std::string(to_string(tenant.state)),
          is_placed ? to_string(tenant.address) : "-",
          tenant.range ? to_string(*tenant.range) : "-",
          std::to_string(tenant.restarts),
          tenant.last_exit ? tenant.last_exit->detail : "-"};
}

int urgency(tenants::State state) {
  return state == tenants::State::ready ? 0 : state == tenants::State::queued ? 1 : 2;
}

// It must fit on the screen, or it could not be erased. Then the tenants that need watching come first.
std::string render(std::span<const tenants::Status> tenants) {
  constexpr std::size_t other_lines = 3;  // the heading, the totals and the cursor's
  const std::size_t rows = std::min(std::max(screen_height(), other_lines) - other_lines, tenants.size());
  std::vector<tenants::Status> shown(tenants.begin(), tenants.end());
  if (rows < shown.size()) {
    std::stable_sort(shown.begin(), shown.end(),
                     [](const tenants::Status& left, const tenants::Status& right) {
                       return urgency(left.state) > urgency(right.state);
                     });
  }
  Table table;
  table.add({"NAME", "STATE", "ADDRESS", "PORTS", "RESTARTS", "LAST EXIT"});
  for (const tenants::Status& tenant : std::span(shown).first(rows)) {
    table.add(row_of(tenant));
  }
  return sys::TerminalText().convert(
      fmt::format("{}{}{}\n", table.render(), count_states(tenants),
                  rows < shown.size() ? fmt::format(" ({} not shown)", shown.size() - rows) : ""));
}

}  // namespace

Console::Console(sys::Loop& loop, bool may_show_table)
    : queue_(loop, "ranchshim logs has each tenant's"),
      is_terminal_(::isatty(STDERR_FILENO) == 1),
      shows_table_(may_show_table && is_capable_terminal()) {
  log::divert([this](std::string_view line) { add(line); });
}

void Console::add(std::string_view line) {
  if (queue_.add(table_eraser() + (is_terminal_ ? sys::TerminalText().convert(line) : std::string(line)))) {
    table_.clear();
  }
}

void Console::show(std::span<const tenants::Status> tenants) {
  if (!shows_table_ || !queue_.is_empty()) {
    return;
  }
  if (std::string table = render(tenants); table != table_) {
    queue_.add(fmt::format("{}{}{}{}", table_eraser(), wrapping_off, table, wrapping_on));
    table_ = std::move(table);
  }
}

std::string Console::table_eraser() const {
  return table_.empty() ? ""
                        : fmt::format("\r\x1b[{}A\x1b[J", std::count(table_.begin(), table_.end(), '\n'));
}

std::string count_states(std::span<const tenants::Status> tenants) {
  std::map<tenants::State, std::size_t> counts;
  for (const tenants::Status& tenant : tenants) {
    ++counts[tenant.state];
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [state, count] : counts) {
    parts.push_back(fmt::format("{} {}", count, to_string(state)));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace ranchshim::shim
