#include "shim/cli/backup/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace ranchshim::shim {
namespace {

constexpr std::chrono::milliseconds redraw_time{100};
constexpr std::uint64_t bar_width = 30;

// A terminal that has gone is no reason to give up a backup.
void draw(const std::string& line) {
  static_cast<void>(std::fprintf(stderr, "\r%s\x1b[K", line.c_str()));
}

}  // namespace

bool Progress::is_shown() {
  return ::isatty(STDERR_FILENO) == 1;
}

Progress::~Progress() {
  if (is_shown_) {
    draw("");
  }
}

void Progress::update(std::uint64_t done) {
  if (!is_shown_ || std::chrono::steady_clock::now() < next_draw_) {
    return;
  }
  next_draw_ = std::chrono::steady_clock::now() + redraw_time;
  if (total_.value_or(0) == 0) {
    draw(describe_size(done));
    return;
  }
  const std::uint64_t percent = std::min(done, *total_) * 100 / *total_;
  draw(fmt::format("[{:<{}}] {:3}%  {} of {}", std::string(percent * bar_width / 100, '#'), bar_width,
                   percent, describe_size(done), describe_size(*total_)));
}

std::string describe_size(std::uint64_t bytes) {
  auto size = static_cast<double>(bytes) / 1024;
  for (const char* unit : {"KiB", "MiB", "GiB"}) {
    if (size < 1024) {
      return fmt::format("{:.1f} {}", size, unit);
    }
    size /= 1024;
  }
  return fmt::format("{:.1f} TiB", size);
}

}  // namespace ranchshim::shim
