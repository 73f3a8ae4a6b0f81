#include "shim/cli/steps/starting.h"

#include <ctime>
#include <thread>

#include "shim/cli/steps/systemd_unit.h"
#include "shim/runtime/log.h"
#include "sys/process.h"
#include "sys/units.h"
#include "tenants/places.h"
#include "tenants/state/runtime_entry.h"

namespace ranchshim::shim {
namespace {

constexpr std::chrono::milliseconds between_looks{50};

sys::Error failure_of(const tenants::Exit& exit, std::string_view sequel) {
  return sys::Error(fmt::format("it did not start: {}{}", exit.detail, sequel), exit.remedy);
}

void require_no_failure(const tenants::Status& status, const Outcome& start) {
  using tenants::State;
  // While it stops, the count may still be that of the launcher before this one.
  if (status.last_exit && (status.state == State::backoff ||
                           (status.restarts > start.restarts && status.state != State::stopping))) {
    throw failure_of(*status.last_exit, "; its launcher goes on trying");
  }
  if (status.state == State::unhealthy && status.waiting) {
    throw sys::Error(fmt::format("it runs, but cannot be used: {}", status.waiting->detail),
                     status.waiting->remedy);
  }
}

// `since` is when the start was asked for.
void judge_ended_launcher(const std::string& name, const std::optional<tenants::Status>& status,
                          const std::string& since) {
  const auto exit =
      status && status->last_exit && status->last_exit->time >= since ? status->last_exit : std::nullopt;
  if (exit && exit->is_failure()) {
    throw failure_of(*exit, "");
  }
  if (!exit || exit->cause == tenants::Cause::stopped) {
    throw sys::Error(
        "its launcher ended before it was ready",
        fmt::format("see the launcher's messages: ranchshim logs {0}, or journalctl -u ranchshim@{0}", name));
  }
  log::info("it has run, and ended with status 0");
}

}  // namespace

Outcome request_start(const std::string& name, const Meanwhile& meanwhile) {
  if (std::vector<Outcome> outcomes = ask_ups({message::Reconfigure::Kind::start, name}, meanwhile);
      !outcomes.empty()) {
    return std::move(outcomes.front());
  }
  if (has_unit(name)) {
    return start_unit(name, meanwhile);
  }
  throw sys::Error(
      "no running ranchshim up has a file for it, and neither has systemd",
      fmt::format("put its file where up reads them, or under systemd in {}/{}.toml; or use ranchshim run",
                  tenants::default_config_dir, name));
}

void follow_start(const Outcome& start, const Meanwhile& meanwhile) {
  if (start.action == Outcome::Action::refused) {
    throw sys::Error(start.detail, start.hint);
  }
  const std::string since = sys::timestamp(std::time(nullptr) - 1);
  for (std::string shown;; std::this_thread::sleep_for(between_looks)) {
    const bool has_ended = !sys::is_alive(start.launcher_pid);
    const auto status = tenants::read_runtime_status(start.name);
    if (status && status->launcher_pid == start.launcher_pid) {
      require_no_failure(*status, start);
      const std::string step = fmt::format("{}{}", to_string(status->state),
                                           status->waiting ? ": " + status->waiting->detail : "");
      if (std::exchange(shown, step) != step) {
        log::write(log::Level::info, step, status->waiting ? status->waiting->remedy : "");
      }
      if (status->state == tenants::State::ready) {
        return;
      }
    } else if (has_ended) {
      judge_ended_launcher(start.name, status, since);
      return;
    }
    meanwhile();
  }
}

}  // namespace ranchshim::shim
