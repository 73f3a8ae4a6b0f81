#include "shim/fleet/session.h"

#include "shim/fleet/launcher_set.h"
#include "shim/runtime/notify.h"
#include "tenants/state/exit_status.h"

namespace ranchshim::shim {
namespace {

constexpr sys::Duration refresh_period{250};
constexpr sys::Duration idle_refresh_period{5000};

class Session {
 public:
  Session(DesiredStateReader read, LauncherSettings settings, sys::Fd signals, bool may_show_table)
      : read_desired_state_(std::move(read)),
        settings_(std::move(settings)),
        signals_(std::move(signals)),
        console_(loop_, may_show_table),
        launchers_({loop_, console_, settings_, writer_warnings_.second}),
        signal_watch_(loop_, signals_.get(), [this] { read_signals(); }),
        warning_watch_(loop_, writer_warnings_.first.fd(), [this] { read_writer_warnings(); }) {}

  int run(DesiredState desired) {
    log::info("starting {} tenant{}", desired.tenants.size(), desired.tenants.size() == 1 ? "" : "s");
    // Not only once the tenants are: one that is slow or broken must not time the unit out.
    notify_systemd("READY=1");
    apply(std::move(desired));
    loop_.run();
    read_writer_warnings();
    if (!is_stopping_) {
      log::write(log::Level::error, "every tenant has failed");
      return tenants::exit_status::failure;
    }
    log::info("all tenants have stopped");
    return tenants::exit_status::success;
  }

 private:
  void apply(DesiredState desired) {
    launchers_.apply(std::move(desired));
    is_settled_ = false;
    refresh();
  }

  void read_signals() {
    bool has_hangup = false;
    while (const auto number = sys::read_signal(signals_.get())) {
      has_hangup = has_hangup || *number == SIGHUP;
      if (*number == SIGTERM || *number == SIGINT || *number == SIGQUIT) {
        stop();
      }
    }
    // As a container's PID 1 we inherit orphans too.
    while (const auto child = sys::reap_one()) {
      launchers_.take(*child);
    }
    if (has_hangup && !is_stopping_) {
      launchers_.note_reload_request();
      is_reload_due_ = true;
      reload_if_due();
    }
    end_if_done();
  }

  void stop() {
    if (!std::exchange(is_stopping_, true)) {
      log::info("stopping all tenants");
      notify_systemd("STOPPING=1");
      launchers_.stop_all();
      reload_.reset();
    }
  }

  void read_writer_warnings() {
    while (writer_warnings_.first.is_readable()) {
      console_.add(writer_warnings_.first.receive().value().data);
    }
  }

  // One that is under way may have read a file before its last change, so another follows it.
  void reload_if_due() {
    if (reload_ || !std::exchange(is_reload_due_, false)) {
      return;
    }
    try {
      reload_.emplace(loop_, read_desired_state_,
                      [this](DesiredState desired) { conclude_reload(std::move(desired)); });
    } catch (const sys::Error& error) {
      conclude_reload({.tenants = {}, .reserved = {}, .errors = {error}});
    }
  }

  void conclude_reload(DesiredState desired) {
    reload_.reset();
    if (accept(desired, "reload refused; nothing was changed")) {
      log::info("reloaded {} tenant{}", desired.tenants.size(), desired.tenants.size() == 1 ? "" : "s");
      apply(std::move(desired));
    } else if (!is_reload_due_) {
      launchers_.note_reload_refusal();
    }
    reload_if_due();
    end_if_done();
  }

  void end_if_done() {
    if (launchers_.is_empty() || (launchers_.has_failed() && !reload_ && !is_reload_due_)) {
      loop_.stop();
    }
  }

  void refresh() {
    const std::vector<tenants::Status> tenants = launchers_.survey();
    const auto is_under_way = [](const tenants::Status& tenant) {
      return tenant.state == tenants::State::queued || tenant.state == tenants::State::starting ||
             tenant.state == tenants::State::stopping;
    };
    if (std::string totals = count_states(tenants); totals != totals_) {
      totals_ = std::move(totals);
      notify_systemd("STATUS=" + totals_);
    }
    if (!is_settled_ && !is_stopping_ && std::none_of(tenants.begin(), tenants.end(), is_under_way)) {
      is_settled_ = true;
      log::info("tenants: {}", totals_);
    }
    console_.show(tenants);
    next_refresh_.emplace(loop_,
                          console_.shows_table() || !is_settled_ ? refresh_period : idle_refresh_period,
                          [this] { refresh(); });
    end_if_done();
  }

  DesiredStateReader read_desired_state_;
  LauncherSettings settings_;
  sys::Fd signals_;
  std::pair<sys::Channel, sys::Channel> writer_warnings_ = sys::Channel::pair();
  sys::Loop loop_;
  Console console_;
  LauncherSet launchers_;
  sys::Watch signal_watch_;
  sys::Watch warning_watch_;
  std::optional<sys::Timer> next_refresh_;
  std::optional<Reload> reload_;
  bool is_reload_due_ = false;
  std::string totals_;
  bool is_settled_ = false;  // since the last reload, there was a moment with no start under way
  bool is_stopping_ = false;
};

}  // namespace

std::vector<int> session_signals() {
  // The last two mean nothing to `up`, but by default would kill it, and every tenant with it.
  return {SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2};
}

bool accept(const DesiredState& desired, std::string_view consequence) {
  for (const sys::Error& error : desired.errors) {
    log::error(error);
  }
  if (!desired.errors.empty()) {
    log::write(log::Level::error, consequence);
  }
  return desired.errors.empty();
}

int run_session(DesiredState desired, DesiredStateReader read, LauncherSettings settings, sys::Fd signals) {
  return Session(std::move(read), std::move(settings), std::move(signals), log::format() == log::Format::text)
      .run(std::move(desired));
}

}  // namespace ranchshim::shim
