#include "shim/launcher/supervisor.h"

#include <sys/mman.h>

#include <array>
#include <thread>

#include "shim/launcher/admission.h"
#include "shim/launcher/control.h"
#include "shim/launcher/drift_watch.h"
#include "shim/launcher/hold_lease.h"
#include "shim/launcher/reporter.h"
#include "shim/launcher/version_query.h"
#include "shim/runtime/log.h"
#include "shim/runtime/notify.h"
#include "tenants/state/exit_status.h"

namespace ranchshim::shim {
namespace {

// So that an error which keeps coming does not make the launcher spin.
constexpr std::chrono::milliseconds pause_after_error{20};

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

// Turns events into the Lifecycle's inputs, and carries out what that decides.
class Supervisor {
 public:
  Supervisor(sys::Loop& loop, const tenants::Config& config, const tenants::Host& host, HeldReservation& held,
             sys::Fd signals)
      : config_(config),
        host_(host),
        held_(held),
        reservation_(held.reservation()),
        policy_(tenants::policy_of(config, host, *reservation_.profile)),
        loop_(loop),
        signals_(std::move(signals)),
        signal_watch_(loop_, signals_.get(), [this] { read_signals(); }),

        lifecycle_(policy_.restart, std::random_device()()),
        reporter_(loop_, held, lifecycle_, run_),
        admission_(loop_, config, policy_.gate, held,
                   [this](const tenants::Wait& wait) { reporter_.note_wait(wait); }),
        drift_(loop_, held, policy_.gate.dir, [this] { check_drift(); }) {
    serve_commands();
  }

  Ending supervise() {
    if (policy_.samples_load) {
      stay_in_memory();
    }
    perform(Action::queue);
    // Leaving by an exception would kill the tenant outright.
    for (sys::Callback first = [] {}; !has_left_;) {
      try {
        std::exchange(first, [] {})();
        loop_.run();
      } catch (const std::exception& error) {
        first = [this, failed = message::Failed::from(error)] {
          recover(sys::Error(failed.text, failed.hint).about(failed.key.value_or("")));
        };
        std::this_thread::sleep_for(pause_after_error);
      }
    }
    return lifecycle_.ending();
  }

 private:
  using Action = Lifecycle::Action;

  void perform(Action action) {
    switch (action) {
      case Action::queue:
        reporter_.note_state();
        admission_.queue([this] { ask_version(); });
        break;
      case Action::back_off:
        back_off();
        break;
      case Action::grant_hold:
        grant_hold();
        break;
      case Action::exit:
        leave();
        break;
      default:
        break;
    }
  }

  void recover(const sys::Error& error) {
    if (run_ && !run_->is_over()) {
      log::error(error);
      run_->on_damage(sys::Error(fmt::format("the launcher has failed: {}", error.what()), error.hint()));
    } else if (lifecycle_.is_leaving() && !run_) {
      log::error(error);
      leave();
    } else {
      version_query_.reset();
      on_exit(tenants::Exit::of_failed_launch(error));
    }
    // The error may have cut the handling of a signal short.
    read_signals();
  }

  void serve_commands() {
    control_.emplace(loop_, held_.entry().control_socket(),
                     [this](Delivery& request, sys::Channel& caller) { answer(request, caller); });
  }

  void check_drift() {
    reporter_.note_outage(Outage::data, drift_.find_moved_data());
    if (run_ && !run_->is_over()) {
      run_->sandbox().check_mounts();
      if (!config_.network.dns) {
        run_->use_resolvers(tenants::read_resolv_conf().servers);
      }
    }
    if (!control_ || !held_.entry().is_in_place()) {
      control_.reset();
      held_.entry().restore();
      serve_commands();
      reporter_.publish();
      log::write(log::Level::warn,
                 fmt::format("its folder in {} was deleted; it is back", host_.runtime_dir));
    }
    admission_.restore();
  }

  [[nodiscard]] tenants::RunLimits limits() const {
    return tenants::RunLimits::under(held_.home(), config_.resources);
  }

  void ask_version() {
    try {
      if (const auto spec = reservation_.requirements.is_kubernetes
                                ? tenants::specify_version_query(config_, host_, reservation_, limits())
                                : std::nullopt) {
        version_query_.emplace(loop_, held_.resources(), *spec);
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
                reservation_.profile->distribution);
    }
    launch(version);
  }

  void launch(const std::optional<tenants::Version>& version) {
    try {
      tenants::RunSpec spec = tenants::specify(config_, host_.refreshed(), reservation_, limits(), version);
      for (const tenants::Finding& notice : spec.notices) {
        log::write(log::Level::warn, notice.message, notice.hint);
      }
      if (spec.cluster && spec.cluster->record) {
        tenants::save_cluster_record(held_.data_dir().state_dir(), *spec.cluster->record);
      }
      run_.emplace(loop_, held_.resources(), std::move(spec), run_listener());
    } catch (const sys::Error& error) {
      on_exit(tenants::Exit::of_failed_launch(error));
      return;
    }
    lifecycle_.on_launched();
    reporter_.note_state();
  }

  SupervisedRun::Listener run_listener() {
    SupervisedRun::Listener listener;
    listener.on_started = [this] {
      lifecycle_.on_workload_started();
      reporter_.note_start();
    };
    listener.on_state = [this](tenants::State state) { on_state(state); };
    listener.on_slow_start = [this](const tenants::Wait& wait) { reporter_.note_wait(wait); };
    listener.on_outage = [this](const std::optional<sys::Error>& outage) {
      reporter_.note_outage(Outage::network, outage);
    };
    if (policy_.samples_load) {
      listener.on_load = [this](sys::Bytes working_set, const std::optional<Thrash>& thrash) {
        on_load(working_set, thrash);
      };
    }
    return listener;
  }

  void on_load(sys::Bytes working_set, const std::optional<Thrash>& thrash) {
    admission_.note_working_set(working_set);
    if (thrash && admission_.should_back_out(*thrash)) {
      run_->back_out();
      reporter_.note_back_out();
    }
  }

  void on_state(tenants::State state) {
    if (state == tenants::State::ready) {
      admission_.note_ready();
    }
    lifecycle_.on_run_state(state);
    reporter_.note_state();
    admission_.free_slot();
  }

  void on_exit(const tenants::Exit& exit) {
    log::write(exit.is_failure() ? log::Level::error : log::Level::info, exit.detail,
               config_.origins.locate(exit.remedy, exit.key));
    reporter_.note_exit(exit);
    const Action next = lifecycle_.on_exit(exit, run_ ? run_->ready_for() : sys::Duration{});
    run_.reset();
    admission_.leave();
    perform(next);
  }

  void back_off() {
    log::info("restarting in {:.1f}s", Seconds(lifecycle_.pause()).count());
    reporter_.note_state();
    pause_.emplace(loop_, lifecycle_.pause(), [this] {
      reporter_.note_restart();
      perform(lifecycle_.on_pause_over());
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
    if (!lifecycle_.is_leaving()) {
      notify_systemd("STOPPING=1");
    }
    const Action action = lifecycle_.on_stop_request(
        reservation_.requirements.is_kubernetes ? tenants::exit_status::success : 128 + signal);
    if (action == Action::stop_run) {
      run_->stop(signal, {tenants::Cause::stopped, "stopped"});
    } else if (action == Action::exit) {
      log::info("stopped");
      leave();
    }
  }

  void leave() {
    if (!lifecycle_.ending().was_asked_for) {
      notify_systemd("STOPPING=1");
    }
    version_query_.reset();
    if (hold_ && !hold_->is_granted()) {
      answer_by_exiting(hold_->caller());
    }
    has_left_ = true;
    loop_.stop();
  }

  void answer(Delivery& request, sys::Channel& caller) {
    const std::vector<sys::Fd>& fds = request.fds;
    if (const auto* exec = std::get_if<message::Exec>(&request.message); exec != nullptr && fds.size() == 3) {
      if (!run_) {
        throw sys::Error(fmt::format("tenant \"{}\" is not running: its state is {}", reservation_.name,
                                     to_string(lifecycle_.state())),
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
    const Action action = lifecycle_.on_hold_request(reservation_.name);
    // A backup that hangs must not keep the tenant down behind a green /livez for longer than a start may.
    hold_.emplace(loop_, std::move(caller), config_.health.start_timeout, [this] {
      hold_.reset();
      perform(lifecycle_.on_hold_over());
    });
    if (action == Action::stop_run) {
      run_->stop(SIGTERM, {tenants::Cause::stopped, "stopped for a backup"});
    }
    perform(action);
  }

  void grant_hold() {
    version_query_.reset();
    admission_.leave();
    pause_.reset();
    reporter_.note_state();
    hold_->grant();
  }

  const tenants::Config& config_;
  const tenants::Host& host_;
  HeldReservation& held_;
  const tenants::Reservation& reservation_;
  const tenants::Policy policy_;
  sys::Loop& loop_;
  sys::Fd signals_;
  sys::Watch signal_watch_;
  std::optional<ControlServer> control_;
  Lifecycle lifecycle_;
  std::optional<SupervisedRun> run_;
  Reporter reporter_;
  Admission admission_;
  DriftWatch drift_;
  std::optional<VersionQuery> version_query_;
  std::optional<sys::Timer> pause_;
  std::optional<HoldLease> hold_;
  bool has_left_ = false;
};

}  // namespace

Ending supervise(sys::Loop& loop, const tenants::Config& config, const tenants::Host& host,
                 HeldReservation& held, sys::Fd signals) {
  return Supervisor(loop, config, host, held, std::move(signals)).supervise();
}

}  // namespace ranchshim::shim
