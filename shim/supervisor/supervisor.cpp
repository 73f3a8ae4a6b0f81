#include "shim/supervisor/supervisor.h"

#include <array>

#include "shim/exit_status.h"
#include "shim/notify.h"
#include "shim/output/log.h"
#include "shim/supervisor/control.h"
#include "shim/supervisor/gate.h"
#include "shim/supervisor/reporter.h"

namespace ranchshim::shim {
namespace {

// Leaves a copy for our exit to close, which tells the caller that all has been let go.
void answer_by_exiting(const sys::Channel& caller) {
  static_cast<void>(sys::Fd::duplicate(caller.fd()).release());
}

//   queued -> starting -> ready -> stopping or unhealthy -> the end
//     ^------------------ backoff, or held ------------------'
class Supervisor {
 public:
  Supervisor(const Tenancy& tenancy, sys::Fd signals)
      : tenancy_(tenancy),
        plan_(tenancy.plan()),
        signals_(std::move(signals)),
        signal_watch_(loop_, signals_.get(), [this] { read_signals(); }),
        control_(loop_, tenancy.entry().control_socket(),
                 [this](Delivery& request, sys::Channel& caller) { answer(request, caller); }),
        backoff_(plan_.config.lifecycle.backoff_max, std::random_device()()),
        reporter_(loop_, tenancy, backoff_, run_) {}

  Ending supervise() {
    queue();
    loop_.run();
    return ending_;
  }

 private:
  void queue() {
    reporter_.enter(State::queued);
    ticket_.emplace(loop_, plan_.supervision.gate, [this] { launch(); });
  }

  void launch() {
    try {
      run_.emplace(loop_, tenancy_,
                   Run::Listener{[this] { on_started(); }, [this](State state) { on_state(state); }});
    } catch (const sys::Error& error) {
      on_exit(Exit::of_failed_launch(error));
      return;
    }
    reporter_.enter(State::starting);
  }

  void on_started() {
    has_ever_started_ = true;
    reporter_.note_start();
  }

  void on_state(State state) {
    reporter_.enter(state);
    ticket_.reset();
  }

  void on_init_gone(sys::ExitStatus init_status) {
    Exit exit;
    try {
      exit = run_->conclude(init_status);
    } catch (const sys::Error& error) {
      exit = Exit::of_failed_launch(error);
    }
    on_exit(exit);
  }

  void on_exit(const Exit& exit) {
    log::write(exit.is_failure() ? log::Level::error : log::Level::info, exit.detail,
               plan_.config.origins.locate(exit.remedy));
    reporter_.note_exit(exit);
    const sys::Duration was_ready_for = run_ ? run_->ready_for() : sys::Duration{};
    run_.reset();
    ticket_.reset();
    ending_.status = exit.status;
    // Only a hold stops a workload without ending the launcher.
    const bool was_held = exit.cause == Cause::stopped;
    if (was_held) {
      backoff_.after_hold(was_ready_for);
    }
    if (is_leaving_ || !(was_held || should_restart(exit))) {
      if (hold_) {
        answer_by_exiting(*hold_);
      }
      leave();
    } else if (hold_) {
      grant_hold();
    } else if (was_held) {
      queue();
    } else {
      back_off(exit.cause, backoff_.after_run(was_ready_for));
    }
  }

  // A tenant that could never be launched has a fault in its set-up, which trying again would only bury.
  [[nodiscard]] bool should_restart(const Exit& exit) const {
    const tenants::Restart policy = plan_.supervision.restart;
    return has_ever_started_ && (policy == tenants::Restart::always ||
                                 (policy == tenants::Restart::on_failure && exit.status != 0));
  }

  void back_off(Cause cause, sys::Duration pause) {
    log::info("restarting in {:.1f}s", Seconds(pause).count());
    reporter_.enter(State::backoff);
    pause_.emplace(loop_, pause, [this, cause] {
      reporter_.note_restart(cause);
      queue();
    });
  }

  void read_signals() {
    while (const auto number = sys::read_signal(signals_.get())) {
      if (*number == SIGTERM || *number == SIGINT) {
        stop(*number);
      } else if (*number != SIGCHLD && run_) {
        run_->instance().signal_workload(*number);
      }
    }
    // As a container's PID 1 we inherit orphans too.
    while (const auto child = sys::reap_one()) {
      if (run_ && child->pid == run_->instance().pid()) {
        on_init_gone(child->status);
      }
    }
  }

  void stop(int signal) {
    ending_.was_asked_for = true;
    if (run_) {
      announce_leaving();
      run_->stop(signal, {Cause::stopped, "stopped"});
    } else if (!is_leaving_) {
      log::info("stopped");
      ending_.status = 128 + signal;
      leave();
    }
  }

  void announce_leaving() {
    if (!std::exchange(is_leaving_, true)) {
      notify_systemd("STOPPING=1");
    }
  }

  void leave() {
    announce_leaving();
    loop_.stop();
  }

  void answer(Delivery& request, sys::Channel& caller) {
    const std::vector<sys::Fd>& fds = request.fds;
    if (const auto* exec = std::get_if<message::Exec>(&request.message); exec != nullptr && fds.size() == 3) {
      if (!run_) {
        throw sys::Error(fmt::format("tenant \"{}\" is not running: its state is {}", plan_.name,
                                     to_string(reporter_.state())),
                         "wait until it has started");
      }
      run_->instance().exec(*exec, std::array{fds[0].get(), fds[1].get(), fds[2].get()}, caller);
    } else if (std::holds_alternative<message::Stop>(request.message)) {
      answer_by_exiting(caller);
      stop(SIGTERM);
    } else if (std::holds_alternative<message::Hold>(request.message)) {
      begin_hold(caller);
    }
  }

  void begin_hold(sys::Channel& caller) {
    if (hold_ || is_leaving_) {
      throw sys::Error(
          fmt::format("tenant \"{}\" is {}", plan_.name, hold_ ? "already held for a backup" : "stopping"),
          "wait until that is over");
    }
    hold_ = std::move(caller);
    hold_watch_.emplace(loop_, hold_->fd(), [this] { read_holder(); });
    if (run_) {
      run_->stop(SIGTERM, {Cause::stopped, "stopped for a backup"});
    } else {
      grant_hold();
    }
  }

  void grant_hold() {
    ticket_.reset();
    pause_.reset();
    reporter_.enter(State::queued);
    send(*hold_, message::Held{});
    renew_hold();
  }

  void read_holder() {
    if (!hold_->is_readable()) {
      return;
    }
    if (hold_->receive()) {
      renew_hold();
    } else {
      end_hold();
    }
  }

  // A backup that hangs must not keep the tenant down behind a green /livez for longer than a start may.
  void renew_hold() {
    const sys::Duration patience = plan_.config.health.start_timeout;
    hold_deadline_.emplace(loop_, patience, [this, patience] {
      log::write(log::Level::warn, fmt::format("the backup has made no progress for {}: starting again",
                                               sys::to_string(patience)));
      end_hold();
    });
  }

  void end_hold() {
    hold_deadline_.reset();
    hold_watch_.reset();
    hold_.reset();
    if (!run_) {
      queue();
    }
  }

  const Tenancy& tenancy_;
  const tenants::Plan& plan_;
  Loop loop_;
  sys::Fd signals_;
  Watch signal_watch_;
  ControlServer control_;
  Backoff backoff_;
  std::optional<Run> run_;
  Reporter reporter_;
  std::optional<GateTicket> ticket_;
  std::optional<Timer> pause_;
  std::optional<sys::Channel> hold_;
  std::optional<Watch> hold_watch_;
  std::optional<Timer> hold_deadline_;
  bool has_ever_started_ = false;
  bool is_leaving_ = false;
  Ending ending_{.status = exit_status::success};
};

}  // namespace

Ending supervise(const Tenancy& tenancy, sys::Fd signals) {
  return Supervisor(tenancy, std::move(signals)).supervise();
}

}  // namespace ranchshim::shim
