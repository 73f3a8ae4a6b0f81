#include "shim/up/session.h"

#include "shim/exit_status.h"
#include "shim/notify.h"
#include "shim/up/crew.h"

namespace ranchshim::shim {
namespace {

constexpr sys::Duration refresh_period{250};
constexpr sys::Duration idle_refresh_period{5000};

class Session {
 public:
  Session(std::function<Roster()> read, LauncherSettings settings, sys::Fd signals, bool may_show_table)
      : read_roster_(std::move(read)),
        settings_(std::move(settings)),
        signals_(std::move(signals)),
        console_(loop_, may_show_table),
        crew_({loop_, console_, settings_, complaints_.second}),
        signal_watch_(loop_, signals_.get(), [this] { read_signals(); }),
        complaint_watch_(loop_, complaints_.first.fd(), [this] { read_complaints(); }) {}

  int run(Roster roster) {
    log::info("starting {} tenant{}", roster.tenants.size(), roster.tenants.size() == 1 ? "" : "s");
    // Not only once the tenants are: one that is slow or broken must not time the unit out.
    notify_systemd("READY=1");
    apply(std::move(roster));
    loop_.run();
    read_complaints();
    if (!is_stopping_) {
      log::write(log::Level::error, "every tenant has failed");
      return exit_status::failure;
    }
    log::info("all tenants have stopped");
    return exit_status::success;
  }

 private:
  void apply(Roster roster) {
    crew_.apply(std::move(roster));
    is_settled_ = false;
    refresh();
  }

  void read_signals() {
    while (const auto number = sys::read_signal(signals_.get())) {
      if (*number == SIGCHLD || is_stopping_) {
        continue;
      }
      if (*number == SIGHUP) {
        reload();
      } else {
        log::info("stopping all tenants");
        notify_systemd("STOPPING=1");
        is_stopping_ = true;
        crew_.stop_all();
      }
    }
    // As a container's PID 1 we inherit orphans too.
    while (const auto child = sys::reap_one()) {
      crew_.take(*child);
    }
    end_if_done();
  }

  void read_complaints() {
    while (complaints_.first.is_readable()) {
      console_.add(complaints_.first.receive().value().data);
    }
  }

  void reload() {
    if (Roster roster = read_roster_(); accept(roster, "reload refused; nothing was changed")) {
      log::info("reloaded {} tenant{}", roster.tenants.size(), roster.tenants.size() == 1 ? "" : "s");
      apply(std::move(roster));
    }
  }

  void end_if_done() {
    if (crew_.is_empty() || crew_.has_failed()) {
      loop_.stop();
    }
  }

  void refresh() {
    const std::vector<Status> tenants = crew_.statuses();
    const auto is_under_way = [](const Status& tenant) {
      return tenant.state == State::queued || tenant.state == State::starting ||
             tenant.state == State::stopping;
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

  std::function<Roster()> read_roster_;
  LauncherSettings settings_;
  sys::Fd signals_;
  std::pair<sys::Channel, sys::Channel> complaints_ = sys::Channel::pair();
  Loop loop_;
  Console console_;
  Crew crew_;
  Watch signal_watch_;
  Watch complaint_watch_;
  std::optional<Timer> next_refresh_;
  std::string totals_;
  bool is_settled_ = false;  // since the last reload, there was a moment with no start under way
  bool is_stopping_ = false;
};

}  // namespace

bool accept(const Roster& roster, std::string_view consequence) {
  for (const sys::Error& error : roster.errors) {
    log::error(error);
  }
  if (!roster.errors.empty()) {
    log::write(log::Level::error, consequence);
  }
  return roster.errors.empty();
}

int run_session(Roster roster, std::function<Roster()> read, LauncherSettings settings, sys::Fd signals) {
  return Session(std::move(read), std::move(settings), std::move(signals), log::format() == log::Format::text)
      .run(std::move(roster));
}

}  // namespace ranchshim::shim
