#include "shim/launcher/supervisor.h"

#include <sys/mman.h>
#include <cstring>
#include <random>
#include <thread>

#include "shim/launcher/control.h"
#include "shim/launcher/gate/memory_room.h"
#include "shim/runtime/log.h"
#include "shim/runtime/notify.h"
#include "tenants/spec/conflicts.h"
#include "tenants/spec/disk_limits.h"
#include "tenants/state/exit_status.h"

namespace ranchshim::shim {
namespace {

// So that an error which keeps coming does not make the launcher spin.
constexpr std::chrono::milliseconds pause_after_error{20};
// After that the program is taken for one that names no version.
constexpr int most_unanswered_queries = 3;

// In a thrash our own code would be evicted too, and we would stall just when we must act. These pages are
// mostly the program's file, which all launchers share.
void stay_in_memory() {
  if (::mlockall(MCL_CURRENT) < 0) {
    log::debug("cannot lock the launcher in memory: {}", std::strerror(errno));
  }
}

}  // namespace

Supervisor::Supervisor(sys::Loop& loop, tenants::Config config, const tenants::Host& host,
                       HeldReservation& held, sys::Fd signals)
    : loop_(loop),
      config_(std::move(config)),
      host_(host),
      held_(held),
      reservation_(held.reservation()),
      policy_(tenants::policy_of(config_, host, *reservation_.profile)),
      signals_(std::move(signals)),
      signal_watch_(loop_, signals_.get(), [this] { read_signals(); }),
      lifecycle_(policy_.restart, std::random_device()()),
      reporter_(loop_, held, {lifecycle_, run_, idle_}),
      admission_(loop_, config_, policy_.gate, held,
                 [this](const tenants::Wait& wait) { reporter_.note_wait(wait); }),
      programs_(loop_) {}

Ending Supervisor::supervise() {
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
      first = [this, failed = message::Failed::from(error)] { recover(failed.error()); };
      std::this_thread::sleep_for(pause_after_error);
    }
  }
  return lifecycle_.ending();
}

void Supervisor::recover(const sys::Error& error) {
  thaw();
  if (run_ && !run_->is_over()) {
    log::error(error);
    run_->on_damage(sys::Error(fmt::format("the launcher has failed: {}", error.what()), error.hint()));
  } else if (lifecycle_.is_leaving() && !run_) {
    log::error(error);
    perform(Action::exit);
  } else {
    on_exit(tenants::Exit::of_failed_launch(error));
  }
  // The error may have cut the handling of a signal short.
  read_signals();
}

void Supervisor::perform(Action action) {
  if (action == Action::none || action == Action::stop_run) {
    return;
  }
  // Each of these takes the place of whatever the launcher was waiting for.
  pause_.reset();
  version_query_.reset();
  programs_.cancel();
  after_idle_ = {};
  admission_.leave();
  if (action == Action::queue) {
    queue();
  } else if (action == Action::back_off) {
    back_off();
  } else {
    end_idle_sandbox([this, action] { action == Action::exit ? leave() : grant_hold(); });
  }
}

RelayedSandbox* Supervisor::sandbox() const {
  if (run_) {
    return run_->is_over() ? nullptr : &run_->relayed();
  }
  return idle_ && !idle_->is_ending() ? &idle_->relayed() : nullptr;
}

void Supervisor::queue() {
  reporter_.note_state();
  if (idle_ && idle_->is_ending()) {
    after_idle_ = [this] { queue(); };
    return;
  }
  admission_.queue([this] { ask_version(); },
                   idle_ ? idle_->relayed().sandbox().tree().load().memory.working_set : sys::Bytes{});
}

std::unique_ptr<VersionQuery> Supervisor::ask_version_in_place(const tenants::Config& config,
                                                               const VersionQuery::Completion& on_done) {
  // A script that gave no version may ignore its arguments, and here it would have the tenant's data.
  const auto spec = sandbox() != nullptr && version_
                        ? tenants::specify_version_query(config, host_, reservation_, {})
                        : std::nullopt;
  if (!spec) {
    on_done(version_);
    return nullptr;
  }
  return std::make_unique<VersionQuery>(loop_, sandbox()->sandbox(), *spec,
                                        sandbox()->find_replaced_program(), on_done);
}

void Supervisor::ask_version() {
  if (idle_ && idle_->is_ending()) {
    after_idle_ = [this] { ask_version(); };
    return;
  }
  const auto on_version = [this](const std::optional<tenants::Version>& version) {
    version_query_.reset();
    unanswered_queries_ = version ? 0 : unanswered_queries_ + 1;
    if (!version && version_ && unanswered_queries_ < most_unanswered_queries) {
      // It may have been replaced by an older one.
      on_exit(tenants::Exit::of_failed_launch(sys::Error(fmt::format(
          "{} --version has not answered as it did before", reservation_.profile->distribution))));
      return;
    }
    if (!version) {
      log::info("{0} --version names no version, so it gets the settings of a recent {0}",
                reservation_.profile->distribution);
    }
    fetch_programs(version);
  };
  if (idle_) {
    if (auto query = ask_version_in_place(config_, on_version)) {
      version_query_ = std::move(query);
    }
    return;
  }
  try {
    if (const auto spec =
            reservation_.requirements.is_kubernetes
                ? tenants::specify_version_query(config_, host_, reservation_,
                                                 tenants::RunLimits::under(held_.home(), config_.resources))
                : std::nullopt) {
      version_query_ = std::make_unique<VersionQuery>(loop_, held_.resources(), *spec, on_version);
      return;
    }
  } catch (const sys::Error& error) {
    log::debug("cannot ask for the version: {}", error.what());
  }
  fetch_programs(std::nullopt);
}

void Supervisor::fetch_programs(const std::optional<tenants::Version>& version) {
  programs_.fetch(reservation_.requirements.is_kubernetes
                      ? tenants::program_to_share(reservation_.inputs(config_, host_))
                      : std::nullopt,
                  idle_.has_value(), [this, version] { launch(version); });
}

void Supervisor::launch(const std::optional<tenants::Version>& version) try {
  tenants::RunSpec spec = tenants::specify(config_, host_.refreshed(), reservation_,
                                           tenants::RunLimits::under(held_.home(), config_.resources),
                                           version, programs_.programs());
  if (const auto misfit = sandbox() != nullptr ? sandbox()->find_misfit(spec) : std::nullopt) {
    log::info("it needs fresh namespaces, so its pods end too: {}", *misfit);
    idle_->end(config_.lifecycle.stop_timeout);
  }
  if (idle_ && idle_->is_ending()) {
    after_idle_ = [this] { ask_version(); };
    return;
  }
  version_ = version ? version : version_;
  start_run(std::move(spec));
} catch (const sys::Error& error) {
  on_exit(tenants::Exit::of_failed_launch(error));
}

void Supervisor::start_run(tenants::RunSpec spec) {
  for (const tenants::Finding& notice : spec.notices) {
    log::write(log::Level::warn, notice.message, notice.hint);
  }
  if (spec.cluster && spec.cluster->record) {
    tenants::save_cluster_record(held_.data_dir().state_dir(), *spec.cluster->record);
  }
  const bool in_place = idle_.has_value();
  if (in_place) {
    held_.data_dir().require_at(reservation_.storage.data_dir);
    idle_->relayed().update(spec);
    log::info("starting it in place, beside its pods");
  }
  std::unique_ptr<RelayedSandbox> kept = in_place ? idle_->release() : nullptr;
  idle_.reset();
  try {
    run_.emplace(loop_, held_.resources(), std::move(spec), run_listener(), kept);
  } catch (const std::exception&) {
    // Dropping the sandbox would kill its pods outright.
    if (kept) {
      idle_.emplace(loop_, std::move(kept), run_listener().on_outage);
      idle_->end(config_.lifecycle.stop_timeout);
    }
    throw;
  }
  lifecycle_.on_launched(in_place);
  reporter_.note_state();
}

SupervisedRun::Listener Supervisor::run_listener() {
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
  listener.on_exit = [this](const tenants::Exit& exit) { on_exit(exit); };
  if (policy_.samples_load) {
    listener.on_load = [this](sys::Bytes working_set, const std::optional<Thrash>& thrash) {
      on_load(working_set, thrash);
    };
  }
  return listener;
}

void Supervisor::on_load(sys::Bytes working_set, const std::optional<Thrash>& thrash) {
  admission_.note_working_set(working_set);
  if (thrash && admission_.should_back_out(*thrash)) {
    run_->back_out();
    reporter_.note_back_out();
  }
}

void Supervisor::on_state(tenants::State state) {
  thaw();
  lifecycle_.on_run_state(state);
  if (state == tenants::State::ready) {
    admission_.note_ready();
    settle_pods();
  }
  reporter_.note_state();
  admission_.free_slot();
}

// A start that fails before it is ready takes the sandbox with it. So where a restart in place does not help,
// the next one is fresh.
void Supervisor::settle_pods() {
  if (run_ && lifecycle_.state() == tenants::State::ready) {
    run_->on_failure(lifecycle_.restarts_after_failure() ? Pods::keep : Pods::end);
  }
}

void Supervisor::on_exit(const tenants::Exit& exit) {
  thaw();
  log::write(exit.is_failure() ? log::Level::error : log::Level::info, exit.detail,
             config_.origins.locate(exit.remedy, exit.key));
  reporter_.note_exit(exit);
  const Action next = lifecycle_.on_exit(exit, run_ ? run_->ready_for() : sys::Duration{});
  if (auto kept = run_ ? run_->release_sandbox() : nullptr) {
    idle_.emplace(loop_, std::move(kept), run_listener().on_outage);
  } else if (run_) {
    reporter_.note_sandbox_end(run_->sandbox());
  }
  run_.reset();
  if (idle_ && !idle_->is_ending() && !lifecycle_.may_keep_pods()) {
    log::info("restarting it in place has not helped, so it gets fresh namespaces");
    idle_->end(short_grace);
  }
  perform(next);
}

void Supervisor::back_off() {
  log::info("restarting in {:.1f}s", Seconds(lifecycle_.pause()).count());
  reporter_.note_state();
  pause_.emplace(loop_, lifecycle_.pause(), [this] {
    reporter_.note_restart();
    perform(lifecycle_.on_pause_over());
  });
}

void Supervisor::end_idle_sandbox(sys::Callback then) {
  if (!idle_) {
    then();
    return;
  }
  after_idle_ = std::move(then);
  reporter_.note_state();
  idle_->end(config_.lifecycle.stop_timeout);
}

void Supervisor::on_idle_sandbox_gone(sys::ExitStatus init_status) {
  Sandbox& sandbox = idle_->relayed().sandbox();
  static_cast<void>(sandbox.conclude(init_status));
  reporter_.note_sandbox_end(sandbox);
  idle_.reset();
  reporter_.publish();
  if (version_query_) {
    version_query_.reset();
    ask_version();
  } else if (after_idle_) {
    std::exchange(after_idle_, {})();
  }
}

void Supervisor::read_signals() {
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
      run_->conclude(child->status);
    } else if (idle_ && child->pid == idle_->relayed().sandbox().pid()) {
      on_idle_sandbox_gone(child->status);
    } else if (version_query_) {
      version_query_->take(*child);
    }
  }
}

void Supervisor::reconfigure(tenants::Config config) {
  held_.home().require_controllers(config.resources, {});
  tenants::require_enforceable_disk_limits(config, reservation_.storage.data_dir);
  const tenants::RunSpec wanted = tenants::specify(
      config, host_, reservation_, tenants::RunLimits::under(held_.home(), config.resources), version_);
  if (sandbox() != nullptr) {
    sandbox()->require_room(wanted.limits);
  }
  const bool moves_pages = config.health.listen != config_.health.listen;
  if (moves_pages) {
    tenants::require_free_health_port(config, reservation_.claims);
    reporter_.listen_at(config.health.listen);
  }
  try {
    if (sandbox() != nullptr) {
      run_ ? run_->update(wanted) : sandbox()->update(wanted);
    }
  } catch (const sys::Error&) {
    if (moves_pages) {
      reporter_.listen_at(config_.health.listen);
    }
    throw;
  }
  adopt(std::move(config));
}

void Supervisor::adopt(tenants::Config config) {
  config_ = std::move(config);
  policy_.restart = tenants::policy_of(config_, host_, *reservation_.profile).restart;
  lifecycle_.set_policy(policy_.restart);
  settle_pods();
}

void Supervisor::stop_run(int signal, std::string detail, Pods pods) {
  thaw();
  run_->stop(signal, {tenants::Cause::stopped, std::move(detail)}, pods);
}

void Supervisor::stop(int signal) {
  if (!lifecycle_.ending().was_asked_for) {
    notify_systemd("STOPPING=1");
  }
  const Action action = lifecycle_.on_stop_request(
      reservation_.requirements.is_kubernetes ? tenants::exit_status::success : 128 + signal);
  if (action == Action::stop_run) {
    stop_run(signal, "stopped", Pods::end);
  } else if (action == Action::exit) {
    log::info("stopped");
  }
  perform(action);
}

void Supervisor::restart(Pods pods, tenants::Config config) {
  lifecycle_.require_free(reservation_.name);
  if (config.health.listen != config_.health.listen) {
    reporter_.listen_at(config.health.listen);
  }
  adopt(std::move(config));
  const Action action = lifecycle_.on_restart_request(reservation_.name);
  if (action == Action::stop_run) {
    stop_run(SIGTERM, "stopped for a restart", pods);
    // Whoever asked is watching, and this run's own trouble is no longer their concern.
    on_state(tenants::State::stopping);
  } else if (idle_ && pods == Pods::end) {
    idle_->end(config_.lifecycle.stop_timeout);
  }
  perform(action);
}

void Supervisor::relaunch() {
  const Action action = lifecycle_.on_relaunch_request(reservation_.name);
  if (action == Action::stop_run) {
    stop_run(SIGTERM, "stopped for a restart", Pods::end);
  }
  on_state(tenants::State::stopping);
  perform(action);
}

void Supervisor::hold(sys::Channel& caller) {
  const Action action = lifecycle_.on_hold_request(reservation_.name);
  // A backup that hangs must not keep the tenant down behind a green /livez for longer than a start may.
  hold_.emplace(loop_, std::move(caller), config_.health.start_timeout, [this] {
    hold_.reset();
    perform(lifecycle_.on_hold_over());
  });
  if (action == Action::stop_run) {
    stop_run(SIGTERM, "stopped for a backup", Pods::end);
  }
  perform(action);
}

void Supervisor::grant_hold() {
  reporter_.note_state();
  hold_->grant();
}

void Supervisor::freeze(sys::Channel& caller) {
  if (freeze_) {
    throw sys::Error("another backup has just paused it", "wait until that is over", EAGAIN);
  }
  // A start may be resetting etcd, which moves its folder.
  if (lifecycle_.state() != tenants::State::ready) {
    throw sys::Error(fmt::format("it is not ready: its state is {}", to_string(lifecycle_.state())),
                     "wait until it is; or add --stop, which works in any state");
  }
  freeze_.emplace(loop_, run_->sandbox().tree(), caller, [this] { thaw(); });
  run_->suspend_checks(true);
}

void Supervisor::thaw() {
  if (freeze_) {
    freeze_.reset();
    run_->suspend_checks(false);
  }
}

void Supervisor::leave() {
  if (const Ending& ending = lifecycle_.ending(); !ending.was_asked_for && !ending.wants_new_launcher) {
    notify_systemd("STOPPING=1");
  }
  if (hold_ && !hold_->is_granted()) {
    answer_by_exiting(hold_->caller());
  }
  has_left_ = true;
  loop_.stop();
}

}  // namespace ranchshim::shim
