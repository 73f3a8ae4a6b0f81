#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <thread>

#include "shim/cli/commands/commands.h"
#include "shim/cli/reports/stats_report.h"
#include "shim/launcher/metrics.h"
#include "shim/runtime/log.h"
#include "shim/runtime/messages.h"
#include "shim/runtime/print.h"
#include "sys/disk_usage.h"
#include "sys/process.h"
#include "sys/text.h"
#include "tenants/state/exit_status.h"
#include "tenants/state/last_backup.h"
#include "tenants/state/registry.h"
#include "tenants/state/runtime_entry.h"

namespace ranchshim::shim {
namespace {

using StatsClock = std::chrono::steady_clock;

constexpr std::chrono::seconds sampling_time{1};
// For all launchers together: one that hangs must not cost the others their figures.
constexpr std::chrono::seconds longest_reading{3};
// Adding the files up is the costly part.
constexpr std::chrono::seconds between_disk_counts{30};

struct Reading {
  std::vector<tenants::Status> tenants = tenants::all_tenants();
  std::map<std::string, std::string> pages{};  // of the launchers that have answered
  StatsClock::time_point time = StatsClock::now();
};

Reading read_launchers() {
  Reading reading;
  std::map<std::string, sys::Channel> asked;
  for (const tenants::Status& tenant : reading.tenants) {
    if (auto launcher = tenants::connect_to_launcher(tenant.name);
        launcher && send(*launcher, message::Measure{})) {
      asked.emplace(tenant.name, std::move(*launcher));
    }
  }
  for (const auto& [name, launcher] : asked) {
    const auto left = std::chrono::ceil<sys::Duration>(reading.time + longest_reading - StatsClock::now());
    pollfd watched{launcher.fd(), POLLIN, 0};
    const auto answer = ::poll(&watched, 1, static_cast<int>(std::max(left, {}).count())) > 0
                            ? receive(launcher)
                            : std::nullopt;
    if (const auto* result = answer ? std::get_if<message::Result>(&answer->message) : nullptr) {
      reading.pages[name] = result->text;
    }
  }
  return reading;
}

void warn_of_silent(const Reading& reading) {
  for (const tenants::Status& tenant : reading.tenants) {
    if (tenant.launcher_pid && !reading.pages.contains(tenant.name)) {
      log::write(log::Level::warn, fmt::format("the launcher of \"{}\" gives no figures", tenant.name),
                 "it hangs, or is of an older release");
    }
  }
}

std::string every_metric(const Reading& reading) {
  std::vector<std::string> pages;
  for (const tenants::Status& tenant : reading.tenants) {
    const auto page = reading.pages.find(tenant.name);
    pages.push_back(page != reading.pages.end() ? page->second
                                                : render_at_rest(tenant.name, tenant.state,
                                                                 tenants::peek_last_backup(tenant.data_dir)));
  }
  return merge_pages(pages);
}

class StatsSampler {
 public:
  // Since the last call, or else since a moment ago.
  std::vector<TenantStats> sample() {
    if (!counted_at_ || StatsClock::now() - *counted_at_ >= between_disk_counts) {
      count_disks();
    }
    if (!last_) {
      last_ = read_launchers();
    }
    std::this_thread::sleep_until(last_->time + sampling_time);
    Reading before = std::exchange(*last_, read_launchers());
    std::vector<TenantStats> stats;
    for (const tenants::Status& tenant : last_->tenants) {
      const auto page = last_->pages.find(tenant.name);
      stats.push_back({tenant.name, tenant.state, parse_samples(before.pages[tenant.name]),
                       page != last_->pages.end() ? parse_samples(page->second) : Samples{},
                       Seconds(last_->time - before.time).count(), disks_[tenant.name]});
    }
    return stats;
  }

  [[nodiscard]] const Reading& last() const { return last_.value(); }

 private:
  void count_disks() {
    for (const tenants::Status& tenant : tenants::all_tenants()) {
      try {
        disks_[tenant.name] = sys::disk_usage(sys::Dir::open(tenant.data_dir));
      } catch (const sys::Error&) {
        disks_[tenant.name].reset();
      }
    }
    counted_at_ = StatsClock::now();
  }

  std::optional<Reading> last_;
  std::map<std::string, std::optional<sys::Bytes>> disks_;
  std::optional<StatsClock::time_point> counted_at_;
};

// Each table is drawn over the last, so it must fit on the screen.
[[noreturn]] void show_live(StatsSampler& sampler) {
  for (std::size_t drawn = 0;;) {
    const std::string table = stats_as_table(sampler.sample());
    winsize screen{};
    ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen);
    std::vector<std::string_view> lines = sys::split(table, "\n");
    lines.resize(std::min<std::size_t>(lines.size(), screen.ws_row > 2 ? screen.ws_row - 1U : 23U));
    for (std::string_view& line : lines) {
      line = line.substr(0, screen.ws_col > 0 ? screen.ws_col : line.size());
    }
    print(fmt::format("{}{}\n", drawn > 0 ? fmt::format("\r\x1b[{}A\x1b[J", drawn) : "",
                      fmt::join(lines, "\n")));
    drawn = lines.size();
  }
}

}  // namespace

int stats(const StatsOptions& options) {
  sys::raise_file_limit();
  if (options.prometheus) {
    const Reading reading = read_launchers();
    warn_of_silent(reading);
    print(every_metric(reading));
    return tenants::exit_status::success;
  }
  StatsSampler sampler;
  const char* const terminal = std::getenv("TERM");
  if (!options.json && ::isatty(STDOUT_FILENO) == 1 &&
      (terminal == nullptr || std::string_view(terminal) != "dumb")) {
    show_live(sampler);
  }
  const std::vector<TenantStats> tenants = sampler.sample();
  warn_of_silent(sampler.last());
  print(options.json ? stats_as_json(tenants) : stats_as_table(tenants));
  return tenants::exit_status::success;
}

}  // namespace ranchshim::shim
