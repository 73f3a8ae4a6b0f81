#include "shim/up/console.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>

#include "shim/logs/terminal_text.h"
#include "shim/output/log.h"
#include "shim/output/table.h"

namespace ranchshim::shim {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_backlog = std::size_t{1} << 20U;

// The terminal cuts long rows itself, so each takes one line whatever its characters' widths.
constexpr std::string_view wrapping_off = "\x1b[?7l";
constexpr std::string_view wrapping_on = "\x1b[?7h";

bool is_capable_terminal() {
  const char* const kind = std::getenv("TERM");
  return ::isatty(STDOUT_FILENO) == 1 && ::isatty(STDERR_FILENO) == 1 &&
         (kind == nullptr || std::string_view(kind) != "dumb");
}

// Setting O_NONBLOCK on stderr itself would set it for the shell too.
sys::Fd reopen_stderr(const struct stat& status) {
  sys::Fd own(S_ISFIFO(status.st_mode) || ::isatty(STDERR_FILENO) == 1
                  ? ::open("/proc/self/fd/2", O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
                  : -1);
  return own ? std::move(own) : sys::Fd::duplicate(STDERR_FILENO);
}

std::size_t screen_height() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 ? size.ws_row : 24;
}

std::vector<std::string> row_of(const Status& tenant) {
  const bool is_placed = tenant.address != netns::Address{};
  return {tenant.name,
          std::string(to_string(tenant.state)),
          is_placed ? to_string(tenant.address) : "-",
          tenant.range ? to_string(*tenant.range) : "-",
          std::to_string(tenant.restarts),
          tenant.last_exit ? tenant.last_exit->detail : "-"};
}

int urgency(State state) {
  return state == State::ready ? 0 : state == State::queued ? 1 : 2;
}

// It must fit on the screen, or it could not be erased. Then the tenants that need watching come first.
std::string render(std::span<const Status> tenants) {
  constexpr std::size_t other_lines = 3;  // the heading, the totals and the cursor's
  const std::size_t rows = std::min(std::max(screen_height(), other_lines) - other_lines, tenants.size());
  std::vector<Status> shown(tenants.begin(), tenants.end());
  if (rows < shown.size()) {
    std::stable_sort(shown.begin(), shown.end(), [](const Status& left, const Status& right) {
      return urgency(left.state) > urgency(right.state);
    });
  }
  Table table;
  table.add({"NAME", "STATE", "ADDRESS", "PORTS", "RESTARTS", "LAST EXIT"});
  for (const Status& tenant : std::span(shown).first(rows)) {
    table.add(row_of(tenant));
  }
  return TerminalText().convert(
      fmt::format("{}{}{}\n", table.render(), count_states(tenants),
                  rows < shown.size() ? fmt::format(" ({} not shown)", shown.size() - rows) : ""));
}

}  // namespace

Console::Console(Loop& loop, bool may_show_table)
    : loop_(loop), shows_table_(may_show_table && is_capable_terminal()) {
  struct stat status {};
  sys::check(::fstat(STDERR_FILENO, &status), "inspect stderr");
  is_socket_ = S_ISSOCK(status.st_mode);
  is_terminal_ = ::isatty(STDERR_FILENO) == 1;
  output_ = reopen_stderr(status);
  log::divert([this](std::string_view line) { add(line); });
}

Console::~Console() {
  log::divert({});
  const auto deadline = std::chrono::steady_clock::now() + 2s;
  while (!write_some() && std::chrono::steady_clock::now() < deadline) {
    pollfd output{output_.get(), POLLOUT, 0};
    ::poll(&output, 1, 100);
  }
}

void Console::add(std::string_view line) {
  if (backlog_.size() > most_backlog) {
    ++dropped_;
    return;
  }
  erase_table();
  backlog_ += is_terminal_ ? TerminalText().convert(line) : line;
  flush();
}

void Console::show(std::span<const Status> tenants) {
  if (!shows_table_ || !backlog_.empty()) {
    return;
  }
  if (std::string table = render(tenants); table != table_) {
    erase_table();
    table_ = std::move(table);
    backlog_ += fmt::format("{}{}{}", wrapping_off, table_, wrapping_on);
    flush();
  }
}

void Console::erase_table() {
  if (!table_.empty()) {
    backlog_ += fmt::format("\r\x1b[{}A\x1b[J", std::count(table_.begin(), table_.end(), '\n'));
    table_.clear();
  }
}

void Console::flush() {
  if (retry_ || (write_some() && dropped_ == 0)) {
    return;
  }
  retry_.emplace(loop_, 20ms, [this] {
    retry_.reset();
    if (dropped_ > 0 && write_some()) {
      log::write(log::Level::warn,
                 fmt::format("dropped {} lines that stderr did not take", std::exchange(dropped_, 0)),
                 "ranchshim logs has each tenant's");
    }
    flush();
  });
}

bool Console::write_some() {
  while (!backlog_.empty()) {
    const ssize_t size =
        is_socket_ ? ::send(output_.get(), backlog_.data(), backlog_.size(), MSG_DONTWAIT | MSG_NOSIGNAL)
                   : ::write(output_.get(), backlog_.data(), backlog_.size());
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) {
      return false;
    }
    // After any other error there is nobody to tell.
    backlog_.erase(0, size <= 0 ? std::string::npos : static_cast<std::size_t>(size));
  }
  return true;
}

std::string count_states(std::span<const Status> tenants) {
  std::map<State, std::size_t> counts;
  for (const Status& tenant : tenants) {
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
