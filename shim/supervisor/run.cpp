#include "shim/supervisor/run.h"

#include "shim/output/log.h"
#include "tenants/config/concealment.h"
#include "tenants/plan/adoption.h"

namespace ranchshim::shim {

Run::Run(Loop& loop, const Tenancy& tenancy, Listener listener)
    : loop_(loop),
      plan_(tenancy.plan()),
      data_dir_(tenancy.data_dir().root()),
      listener_(std::move(listener)),
      logs_(data_dir_, plan_.places().log_files),
      instance_(loop, tenancy, {[this] { on_started(); }, [this] { wind_down(State::stopping); }}) {
  evidence_.limits = instance_.limits();
  const sys::Duration timeout = plan_.config.health.start_timeout;
  start_deadline_.emplace(loop, timeout, [this, timeout] {
    stop(SIGTERM,
         {Cause::start_timeout,
          fmt::format("not ready after {}: {}", sys::to_string(timeout),
                      monitor_ ? monitor_->last_failure() : "the workload has not started"),
          "if it is only slow, raise health.start_timeout; if the check is wrong, set health.check"});
  });
}

sys::Duration Run::ready_for() const {
  if (!ready_at_) {
    return {};
  }
  return std::chrono::duration_cast<sys::Duration>(ending_at_.value_or(Clock::now()) - *ready_at_);
}

void Run::on_started() {
  listener_.on_started();
  if (ending_at_) {
    return;
  }
  oom_watch_.emplace(loop_, instance_);
  const tenants::HealthPlan& health = plan_.supervision.health;
  if (health.checks.empty()) {
    on_ready();
    return;
  }
  const auto on_unhealthy = [this](const std::string& failure) {
    stop(SIGTERM,
         {Cause::unhealthy,
          fmt::format("{} health checks in a row failed: {}", plan_.supervision.health.failures, failure),
          "if it was only slow, raise health.failures or health.timeout"});
  };
  monitor_.emplace(loop_, instance_, health, Monitor::Listener{[this] { on_ready(); }, on_unhealthy});
}

void Run::on_ready() {
  ready_at_ = Clock::now();
  start_deadline_.reset();
  listener_.on_state(State::ready);
}

void Run::stop(int signal, Reason reason) {
  instance_.signal_workload(signal);
  if (ending_at_) {
    return;
  }
  const bool is_failure = reason.cause != Cause::stopped;
  if (is_failure) {
    log::write(log::Level::warn, fmt::format("stopping it: {}", reason.detail));
  }
  evidence_.reason = std::move(reason);
  wind_down(is_failure ? State::unhealthy : State::stopping);
}

// One deadline covers the workload and whatever it leaves behind.
void Run::wind_down(State state) {
  if (ending_at_) {
    return;
  }
  ending_at_ = Clock::now();
  evidence_.survived_oom_kills = oom_watch_ ? oom_watch_->survived() : 0;
  oom_watch_.reset();
  monitor_.reset();
  start_deadline_.reset();
  const sys::Duration timeout = plan_.config.lifecycle.stop_timeout;
  stop_deadline_.emplace(loop_, timeout, [this, timeout] {
    log::write(log::Level::warn, fmt::format("killing what is left after {}", sys::to_string(timeout)),
               "if it needs longer to end cleanly, raise lifecycle.stop_timeout");
    evidence_.killed_after = timeout;
    instance_.kill();
  });
  listener_.on_state(state);
}

Exit Run::conclude(sys::ExitStatus init_status) {
  evidence_.status = instance_.conclude(init_status);
  wind_down(State::stopping);
  if (evidence_.reason && !ready_at_ && tenants::clear_interrupted_reset(plan_, data_dir_)) {
    log::info("removed the reset-flag of the cluster reset that this stop cut short");
  }
  evidence_.usage = instance_.usage();
  if (evidence_.reason ? evidence_.reason->cause != Cause::stopped : evidence_.status.number() != 0) {
    evidence_.logs = logs_.read();
    for (tenants::LogExcerpt& excerpt : evidence_.logs) {
      excerpt.text = tenants::conceal_values(excerpt.text, plan_.config.env);
    }
  }
  return diagnose(evidence_);
}

}  // namespace ranchshim::shim
