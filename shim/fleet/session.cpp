#include "shim/fleet/session.h"

#include <deque>
#include "shim/fleet/launcher_set.h"
#include "shim/fleet/up_socket.h"
#include "shim/runtime/notify.h"
#include "tenants/spec/fleet.h"
#include "tenants/state/exit_status.h"

namespace ranchshim::shim {
namespace {

constexpr sys::Duration refresh_period{250};
constexpr sys::Duration idle_refresh_period{5000};

class Session {
 public:
  Session(FileReader read, LauncherSettings settings, sys::Fd signals, bool may_show_table)
      : read_desired_state_(std::move(read)),
        settings_(std::move(settings)),
        signals_(std::move(signals)),
        console_(loop_, may_show_table),
        launchers_({loop_, console_, settings_, writer_warnings_.second}),
        signal_watch_(loop_, signals_.get(), [this] { read_signals(); }),
        warning_watch_(loop_, writer_warnings_.first.fd(), [this] { read_writer_warnings(); }),
        socket_(loop_, [this](Delivery& request, sys::Channel& caller) { serve(request, caller); }) {}

  int run(DesiredState desired) {
    log::info("starting {} tenant{}", desired.tenants.size(), desired.tenants.size() == 1 ? "" : "s");
    // Not only once the tenants are: one that is slow or broken must not time the unit out.
    notify_systemd("READY=1");
    awaits_commands_ = desired.tenants.empty();
    apply(std::move(desired), {});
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
  void serve(const Delivery& request, sys::Channel& caller) {
    const auto* const asked = std::get_if<message::Reconfigure>(&request.message);
    if (asked == nullptr) {
      return;
    }
    Order order{asked->kind, asked->name, false, std::make_shared<OrderReport>(std::move(caller))};
    // An empty report sends the command on to another `up`, or to systemd.
    const bool may_be_new = order.kind == Order::Kind::reload || order.kind == Order::Kind::start;
    if (!is_stopping_ && (may_be_new || launchers_.has(order.name))) {
      awaits_commands_ = true;
      orders_.push_back(std::move(order));
      reload_if_due();
    }
  }

  void apply(DesiredState desired, const Order& order) {
    launchers_.apply(std::move(desired), order);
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
      if (!is_hangup_due()) {
        orders_.emplace_back();
      }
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
      orders_.clear();
    }
  }

  void read_writer_warnings() {
    while (writer_warnings_.first.is_readable()) {
      console_.add(writer_warnings_.first.receive().value().data);
    }
  }

  // One that is under way may have read a file before its last change, and does not count.
  [[nodiscard]] bool is_hangup_due() const {
    return std::any_of(orders_.begin() + (reload_ ? 1 : 0), orders_.end(),
                       std::mem_fn(&Order::is_all_or_nothing));
  }

  void reload_if_due() {
    if (reload_ || orders_.empty()) {
      return;
    }
    try {
      reload_.emplace(
          loop_,
          [this](const tenants::FileListener& on_file) {
            return read_desired_state_(on_file, launchers_.accepted_files());
          },
          [this](DesiredState desired) { conclude_reload(std::move(desired)); });
    } catch (const sys::Error& error) {
      conclude_reload({.tenants = {}, .reserved = {}, .errors = {{{}, error}}});
    }
  }

  void conclude_reload(DesiredState desired) {
    reload_.reset();
    const Order order = std::move(orders_.front());
    orders_.pop_front();
    if (order.is_all_or_nothing && desired.tenants.empty() && desired.errors.empty() &&
        !launchers_.is_empty()) {
      desired.errors.push_back({{}, tenants::no_tenant_file(desired.empty_directories)});
    }
    if (!order.is_all_or_nothing) {
      apply(std::move(desired), order);
    } else if (accept(desired, "reload refused; nothing was changed")) {
      log::info("reloaded {} tenant{}", desired.tenants.size(), desired.tenants.size() == 1 ? "" : "s");
      apply(std::move(desired), order);
    } else if (!is_hangup_due()) {
      launchers_.note_reload_refusal();
    }
    reload_if_due();
    end_if_done();
  }

  void end_if_done() {
    if (is_stopping_ ? launchers_.is_empty()
                     : !awaits_commands_ && launchers_.has_failed() && orders_.empty()) {
      loop_.stop();
    }
  }

  void refresh() {
    socket_.keep_in_place();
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
      log::info("tenants: {}", totals_.empty() ? "none" : totals_);
    }
    console_.show(tenants);
    next_refresh_.emplace(loop_,
                          console_.shows_table() || !is_settled_ ? refresh_period : idle_refresh_period,
                          [this] { refresh(); });
    end_if_done();
  }

  FileReader read_desired_state_;
  LauncherSettings settings_;
  sys::Fd signals_;
  std::pair<sys::Channel, sys::Channel> writer_warnings_ = sys::Channel::pair();
  sys::Loop loop_;
  Console console_;
  LauncherSet launchers_;
  sys::Watch signal_watch_;
  sys::Watch warning_watch_;
  UpSocket socket_;
  std::optional<sys::Timer> next_refresh_;
  std::optional<Reload> reload_;
  std::deque<Order> orders_;  // the first is the one that the files are being read for
  // Someone who starts tenants one by one needs `up` to outlive their failures.
  bool awaits_commands_ = false;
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
  for (const auto& [file, error] : desired.errors) {
    log::error(error);
  }
  if (!desired.errors.empty()) {
    log::write(log::Level::error, consequence);
  }
  return desired.errors.empty();
}

int run_session(DesiredState desired, FileReader read, LauncherSettings settings, sys::Fd signals) {
  return Session(std::move(read), std::move(settings), std::move(signals), log::format() == log::Format::text)
      .run(std::move(desired));
}

}  // namespace ranchshim::shim
