#include "shim/launcher/supervisor.h"

#include <sys/mman.h>

#include <array>

#include "shim/launcher/admission.h"
#include "shim/launcher/control.h"
#include "shim/launcher/reporter.h"
#include "shim/launcher/version_query.h"
#include "shim/runtime/log.h"
#include "shim/runtime/notify.h"
#include "shim/runtime/stderr_queue.h"
#include "tenants/state/exit_status.h"

namespace ranchshim::shim {
namespace {

// Leaves a copy for our exit to close, which tells the caller that all has been let go.
void answer_by_exiting(const sys::Channel& caller) {
  static_cast<void>(sys::Fd::duplicate(caller.fd()).release());
}

// In a thrash our own code would be evicted too, and we would stall just when we must act. These pages are
// mostly the program's file, which all launchers share.
void stay_in_memory() {
  if (::mlockall(MCL_CURRENT) < 0) {
    log::debug("cannot lock the launcher in memory: {}", std::strerror(errno));
  }
}

//   queued -> starting -> ready -> stopping or unhealthy -> the end
//     ^------------ backoff, held, or backed out ------------'
class Supervisor {
 public:
  Supervisor(const HeldReservation& held, sys::Fd signals)
      : held_(held),
        plan_(held.plan()),
        stderr_(loop_, "whatever reads the launcher's stderr has stalled"),
        signals_(std::move(signals)),
        signal_watch_(loop_, signals_.get(), [this] { read_signals(); }),
        control_(loop_, held.entry().control_socket(),
                 [this](Delivery& request, sys::Channel& caller) { answer(request, caller); }),
        backoff_(plan_.config.lifecycle.backoff_max, std::random_device()()),
        reporter_(loop_, held, backoff_, run_),
        admission_(loop_, held, [this](const tenants::Wait& wait) { reporter_.note_wait(wait); }) {}

  Ending supervise() {
    if (plan_.profile->is_kubernetes() || plan_.supervision.gate.checks_memory) {
      stay_in_memory();
    }
    queue();
    loop_.run();
    return ending_;
  }

 private:
  void queue() {
    reporter_.enter(tenants::State::queued);
    admission_.queue([this] { ask_version(); });
  }

  void ask_version() {
    try {
      if (const auto spec = tenants::specify_version_query(plan_, held_.identity(), run_limits(held_))) {
        version_query_.emplace(loop_, held_, *spec);
        return;
      }
    } catch (const sys::Error& error) {
      log::debug("cannot ask for the version: {}", error.what());
    }
    launch(std::nullopt);
  }

  void on_version(sys::ExitStatus init_status) {
    const auto version = version_query_->conclude(init_status);
    version_query_.reset();
    if (!version) {
      log::info("{0} --version names no version, so it gets the settings of a recent {0}",
                plan_.profile->distribution);
    }
    launch(version);
  }

  void launch(const std::optional<tenants::Version>& version) {
    try {
      const tenants::RunSpec spec = tenants::specify_run(plan_, held_.identity(), run_limits(held_), version);
      for (const tenants::Notice& notice : spec.notices) {
        log::write(log::Level::warn, notice.message, notice.hint);
      }
      if (spec.cluster_record) {
        tenants::save_cluster_record(held_.data_dir().state_dir(), *spec.cluster_record);
      }
      run_.emplace(
          loop_, held_, spec,
          SupervisedRun::Listener{[this] { on_started(); }, [this](tenants::State state) { on_state(state); },
                                  [this](const tenants::Wait& wait) { reporter_.note_wait(wait); },
                                  [this](sys::Bytes working_set, const std::optional<Thrash>& thrash) {
                                    on_load(working_set, thrash);
                                  }});
    } catch (const sys::Error& error) {
      on_exit(tenants::Exit::of_failed_launch(error));
      return;
    }
    reporter_.enter(tenants::State::starting);
  }

  void on_load(sys::Bytes working_set, const std::optional<Thrash>& thrash) {
    admission_.note_working_set(working_set);
    if (thrash && admission_.should_back_out(*thrash)) {
      run_->back_out();
      reporter_.note_back_out();
    }
  }

  void on_started() {
    has_ever_started_ = true;
    reporter_.note_start();
  }

  void on_state(tenants::State state) {
    if (state == tenants::State::ready) {
      admission_.note_ready();
    }
    reporter_.enter(state);
    admission_.free_slot();
  }

  void on_exit(const tenants::Exit& exit) {
    log::write(exit.is_failure() ? log::Level::error : log::Level::info, exit.detail,
               plan_.config.origins.locate(exit.remedy));
    reporter_.note_exit(exit);
    const sys::Duration was_ready_for = run_ ? run_->ready_for() : sys::Duration{};
    run_.reset();
    admission_.leave();
    ending_.status = exit.status;
    // Only a hold or a back-out stops a workload without ending the launcher.
    const bool was_held = exit.cause == tenants::Cause::stopped;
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
  [[nodiscard]] bool should_restart(const tenants::Exit& exit) const {
    const tenants::Restart policy = plan_.supervision.restart;
    return has_ever_started_ &&
           (policy == tenants::Restart::always ||
            (policy == tenants::Restart::on_failure && exit.is_failure()) ||
            (plan_.supervision.restarts_after_exit_0 && exit.is_failure() && exit.status == 0));
  }

  void back_off(tenants::Cause cause, sys::Duration pause) {
    log::info("restarting in {:.1f}s", Seconds(pause).count());
    reporter_.enter(tenants::State::backoff);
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
        run_->sandbox().signal_workload(*number);
      }
    }
    // As a container's PID 1 we inherit orphans too.
    while (const auto child = sys::reap_one()) {
      if (run_ && run_->has_init(child->pid)) {
        run_->conclude(child->status, [this](const tenants::Exit& exit) { on_exit(exit); });
      } else if (version_query_ && child->pid == version_query_->pid()) {
        on_version(child->status);
      }
    }
  }

  void stop(int signal) {
    ending_.was_asked_for = true;
    if (run_) {
      announce_leaving();
      run_->stop(signal, {tenants::Cause::stopped, "stopped"});
    } else if (!is_leaving_) {
      log::info("stopped");
      version_query_.reset();
      ending_.status = plan_.profile->is_kubernetes() ? tenants::exit_status::success : 128 + signal;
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
      run_->sandbox().exec(*exec, std::array{fds[0].get(), fds[1].get(), fds[2].get()}, caller);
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
      run_->stop(SIGTERM, {tenants::Cause::stopped, "stopped for a backup"});
    } else {
      grant_hold();
    }
  }

  void grant_hold() {
    version_query_.reset();
    admission_.leave();
    pause_.reset();
    reporter_.enter(tenants::State::queued);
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

  const HeldReservation& held_;
  const tenants::Plan& plan_;
  sys::Loop loop_;
  StderrQueue stderr_;
  sys::Fd signals_;
  sys::Watch signal_watch_;
  ControlServer control_;
  Backoff backoff_;
  std::optional<SupervisedRun> run_;
  Reporter reporter_;
  Admission admission_;
  std::optional<VersionQuery> version_query_;
  std::optional<sys::Timer> pause_;
  std::optional<sys::Channel> hold_;
  std::optional<sys::Watch> hold_watch_;
  std::optional<sys::Timer> hold_deadline_;
  bool has_ever_started_ = false;
  bool is_leaving_ = false;
  Ending ending_{.status = tenants::exit_status::success};
};

}  // namespace

Ending supervise(const HeldReservation& held, sys::Fd signals) {
  return Supervisor(held, std::move(signals)).supervise();
}

}  // namespace ranchshim::shim
