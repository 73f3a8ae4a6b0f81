#include "shim/launcher/supervised_run.h"

#include "shim/runtime/log.h"
#include "tenants/config/concealment.h"

namespace ranchshim::shim {

namespace {

constexpr sys::Duration first_slow_start_report = std::chrono::seconds(15);
// A sound start logs errors too, and to quote one of those would only mislead.
constexpr sys::Duration surely_hanging = std::chrono::minutes(2);
constexpr sys::Duration longest_between_reports = std::chrono::minutes(5);

constexpr std::chrono::seconds repair_timeout{30};
// For a killed workload and its containerd. Freeing many gigabytes takes seconds.
constexpr std::chrono::seconds time_to_die{10};

std::optional<tenants::ResetGuard> guard_reset(const tenants::RunSpec& spec,
                                               const tenants::DataDir& data_dir) {
  if (!spec.cluster) {
    return std::nullopt;
  }
  const auto inform = [](std::string_view message) { log::write(log::Level::info, message); };
  return std::optional<tenants::ResetGuard>(std::in_place, data_dir, spec.cluster->reset,
                                            tenants::ResetGuard::Listener{inform, log::warn});
}

}  // namespace

SupervisedRun::SupervisedRun(sys::Loop& loop, const SandboxResources& held, tenants::RunSpec spec,
                             Listener listener, std::unique_ptr<RelayedSandbox>& kept)
    : loop_(loop),
      repair_spec_{.checks = spec.cluster ? spec.cluster->repairs : std::vector<tenants::Check>{},
                   .timeout = repair_timeout},
      home_(held.home),
      listener_(std::move(listener)),
      logs_(held.data_dir.root(), spec.cluster ? spec.cluster->places.log_files : std::vector<sys::Path>{}),
      usage_before_(kept ? kept->sandbox().usage() : cgroups::Usage{}),
      reset_guard_(guard_reset(spec, held.data_dir)),
      relayed_(start(held, std::move(spec), kept)) {
  const auto& cluster = relayed_->spec().cluster;
  evidence_.any_stop_is_clean = cluster.has_value();
  evidence_.runs_until_stopped = cluster && cluster->runs_until_stopped;
  set_start_deadline();
}

std::unique_ptr<RelayedSandbox> SupervisedRun::start(const SandboxResources& held, tenants::RunSpec spec,
                                                     std::unique_ptr<RelayedSandbox>& kept) {
  Sandbox::Listener listener{[this] { on_started(); }, [this] { on_workload_ended(); },
                             [this](const sys::Error& error) { on_damage(error); }, listener_.on_outage,
                             [this](sys::ExitStatus status) { on_only_pods_left(status); }};
  if (!kept) {
    return std::make_unique<RelayedSandbox>(loop_, held, std::move(spec), std::move(listener));
  }
  kept->start_again(std::move(spec), std::move(listener));
  return std::move(kept);
}

void SupervisedRun::set_start_deadline() {
  const sys::Duration timeout = spec().health.start_timeout;
  const auto spent = std::chrono::duration_cast<sys::Duration>(Clock::now() - launched_at_);
  start_deadline_.emplace(loop_, timeout - spent, [this, timeout] {
    stop(SIGTERM, {tenants::Cause::start_timeout,
                   fmt::format("not ready after {}: {}", sys::to_string(timeout),
                               monitor_ ? monitor_->last_failure() : "the workload has not started"),
                   "if it is only slow, raise health.start_timeout; if the check is wrong, set health.check",
                   "health.start_timeout"});
  });
}

sys::Duration SupervisedRun::ready_for() const {
  if (!ready_at_) {
    return {};
  }
  return std::chrono::duration_cast<sys::Duration>(ending_at_.value_or(Clock::now()) - *ready_at_);
}

void SupervisedRun::on_failure(Pods pods) {
  if (!ending_at_) {
    set_pods(pods);
  }
}

void SupervisedRun::set_pods(Pods pods) {
  if (spec().cluster && std::exchange(pods_, pods) != pods) {
    sandbox().keep_pods(pods == Pods::keep);
  }
}

void SupervisedRun::update(const tenants::RunSpec& wanted) {
  const bool has_other_checks = wanted.health != spec().health;
  relayed_->update(wanted);
  if (has_other_checks && !ending_at_ && !ready_at_) {
    set_start_deadline();
  }
  if (has_other_checks) {
    watch_health();
  }
}

void SupervisedRun::suspend_checks(bool suspended) {
  are_checks_suspended_ = suspended;
  watch_health();
}

void SupervisedRun::watch_health() {
  monitor_.reset();
  if (!has_started_ || ending_at_ || are_checks_suspended_) {
    return;
  }
  const auto on_unhealthy = [this](const std::string& failure) {
    stop(SIGTERM,
         {tenants::Cause::unhealthy,
          fmt::format("{} health checks in a row failed: {}", spec().health.failures, failure),
          "if it was only slow, raise health.failures or health.timeout", "health.failures"},
         pods_);
  };
  if (!spec().health.checks.empty()) {
    monitor_.emplace(loop_, sandbox(), spec().health,
                     HealthMonitor::Listener{[this] { on_ready(); }, on_unhealthy}, ready_at_.has_value());
  } else if (!ready_at_) {
    on_ready();
  }
}

void SupervisedRun::on_started() {
  relayed_->enforce_disk_limit();
  listener_.on_started();
  if (ending_at_) {
    return;
  }
  try {
    oom_watch_.emplace(loop_, sandbox());
  } catch (const sys::Error& error) {
    log::warn(error.with_hint("an old OOM kill may now be blamed for this run's end"));
  }
  if (spec().cluster && spec().cluster->kubeconfig) {
    kubeconfig_export_.emplace(loop_, *spec().cluster->kubeconfig, sandbox().pid());
  }
  if (listener_.on_load) {
    load_watch_.emplace(loop_, sandbox(), home_, listener_.on_load);
  }
  has_started_ = true;
  watch_health();
  if (!monitor_) {
    return;
  }
  if (!repair_spec_.checks.empty()) {
    repairs_.emplace(loop_, sandbox(), repair_spec_,
                     HealthMonitor::Listener{[this] { repairs_.reset(); }, {}});
  }
  next_report_.emplace(loop_, first_slow_start_report,
                       [this] { report_slow_start(first_slow_start_report); });
}

void SupervisedRun::report_slow_start(sys::Duration after) {
  tenants::Wait wait{monitor_->last_failure(), ""};
  const std::vector<tenants::SourcedVerdict> logs = read_logs();
  const tenants::SourcedVerdict* const found = most_telling(logs);
  if (found != nullptr && (found->verdict.weight > tenants::LogWeight::error || after >= surely_hanging)) {
    wait = {fmt::format("{}; {}", wait.detail, quote(*found)), found->verdict.remedy};
  }
  log::write(log::Level::info, fmt::format("not ready after {}: {}", sys::to_string(after), wait.detail),
             wait.remedy);
  listener_.on_slow_start(wait);
  const sys::Duration pause = std::min(after, longest_between_reports);
  next_report_.emplace(loop_, pause, [this, next = after + pause] { report_slow_start(next); });
}

void SupervisedRun::on_ready() {
  if (load_watch_) {
    load_watch_->sample();
    load_watch_->note_ready();
  }
  // That last sample may have made it back out.
  if (ending_at_) {
    return;
  }
  ready_at_ = Clock::now();
  repairs_.reset();
  start_deadline_.reset();
  next_report_.reset();
  // A script of the user's that has brought a server up is one.
  evidence_.runs_until_stopped |= monitor_ && spec().health.is_profiles;
  if (monitor_ && reset_guard_) {
    reset_guard_->release();
  }
  if (kubeconfig_export_) {
    kubeconfig_export_->note_ready();
  }
  listener_.on_state(tenants::State::ready);
}

void SupervisedRun::on_workload_ended() {
  const bool has_crashed = !ending_at_ && spec().cluster;
  wind_down(tenants::State::stopping);
  if (has_crashed && pods_ == Pods::end) {
    kill_soon();
  }
}

void SupervisedRun::on_only_pods_left(sys::ExitStatus status) {
  // Otherwise init has since been told to end them.
  if (pods_ == Pods::keep) {
    gather_evidence(status);
    stop_deadline_.reset();
    report_exit(std::nullopt);
  }
}

void SupervisedRun::on_damage(const sys::Error& error) {
  if (!ending_at_ || pods_ == Pods::keep) {
    stop(SIGTERM, {tenants::Cause::unhealthy, error.what(), error.hint(), error.key()});
  }
}

void SupervisedRun::back_out() {
  stop(SIGTERM, {tenants::Cause::stopped, "backed out, since memory thrashed beside ready tenants"});
  output_deadline_.reset();
  kill_soon();
}

void SupervisedRun::kill_soon() {
  stop_deadline_.emplace(loop_, std::min(short_grace, spec().stop_timeout), [this] { sandbox().kill(); });
}

void SupervisedRun::stop(int signal, Reason reason, Pods pods) {
  if (load_watch_ && ready_at_ && !ending_at_) {
    load_watch_->sample();
  }
  // First, since Rancher and k3s answer the signal with a fatal line, even one of a lost lease.
  if (!ending_at_ && reason.cause != tenants::Cause::stopped) {
    evidence_.logs = read_logs();
  }
  if (!ending_at_ || pods == Pods::end) {
    set_pods(pods);
  }
  sandbox().signal_workload(signal);
  if (relayed_->output() && !output_deadline_) {
    output_deadline_.emplace(loop_, spec().stop_timeout + short_grace, [this] {
      if (relayed_->output()->abandon()) {
        log::write(log::Level::warn, "giving up on its last output, which nobody reads");
      }
    });
  }
  if (ending_at_) {
    return;
  }
  const bool is_failure = reason.cause != tenants::Cause::stopped;
  if (is_failure) {
    log::write(log::Level::warn, fmt::format("stopping it: {}", reason.detail));
  }
  evidence_.reason = std::move(reason);
  wind_down(is_failure ? tenants::State::unhealthy : tenants::State::stopping);
}

// One deadline covers the workload and whatever it leaves behind.
void SupervisedRun::wind_down(tenants::State state) {
  if (ending_at_) {
    return;
  }
  ending_at_ = Clock::now();
  evidence_.survived_oom_kills =
      std::max(oom_watch_ ? oom_watch_->survived() : 0, usage_before_.oom_kills) - usage_before_.oom_kills;
  oom_watch_.reset();
  monitor_.reset();
  repairs_.reset();
  start_deadline_.reset();
  next_report_.reset();
  if (load_watch_) {
    load_watch_->end();
  }
  const sys::Duration timeout = spec().stop_timeout;
  stop_deadline_.emplace(loop_, timeout, [this, timeout] { on_stop_timeout(timeout); });
  listener_.on_state(state);
}

void SupervisedRun::on_stop_timeout(sys::Duration timeout) {
  const bool spares_pods = pods_ == Pods::keep && !evidence_.killed_after;
  log::write(log::Level::warn,
             fmt::format("killing {} after {}", spares_pods ? "the workload" : "what is left",
                         sys::to_string(timeout)),
             "if it needs longer to end cleanly, raise lifecycle.stop_timeout");
  evidence_.killed_after = timeout;
  if (spares_pods) {
    sandbox().signal_workload(SIGKILL);
    stop_deadline_.emplace(loop_, time_to_die, [this, timeout] { on_stop_timeout(timeout); });
  } else {
    sandbox().kill();
  }
}

void SupervisedRun::conclude(sys::ExitStatus init_status) {
  init_is_gone_ = true;
  pods_ = Pods::end;
  std::optional<tenants::Exit> failure;
  try {
    gather_evidence(relayed_->sandbox().conclude(init_status));
  } catch (const sys::Error& error) {
    failure = tenants::Exit::of_failed_launch(error);
  }
  start_deadline_.reset();
  stop_deadline_.reset();
  report_exit(failure);
}

void SupervisedRun::gather_evidence(sys::ExitStatus status) {
  evidence_.status = status;
  wind_down(tenants::State::stopping);
  if (reset_guard_ && !evidence_.reason && status.number() == 0) {
    reset_guard_->release();
  }
  evidence_.limits = sandbox().limits();
  evidence_.usage = sandbox().usage();
  evidence_.usage.oom_kills -= std::min(usage_before_.oom_kills, evidence_.usage.oom_kills);
  evidence_.usage.pids_limit_hits -= std::min(usage_before_.pids_limit_hits, evidence_.usage.pids_limit_hits);
}

void SupervisedRun::report_exit(const std::optional<tenants::Exit>& failure) {
  const auto report = [this, failure] {
    // A stop may have come while the output was drained. Init's end then brings us here again.
    if (init_is_gone_ || pods_ == Pods::keep) {
      const auto on_exit = listener_.on_exit;
      on_exit(failure ? *failure : judge());
    } else {
      kill_soon();
    }
  };
  relayed_->output() ? relayed_->output()->drain(report) : report();
}

std::unique_ptr<RelayedSandbox> SupervisedRun::release_sandbox() {
  return pods_ == Pods::keep ? std::move(relayed_) : nullptr;
}

tenants::Exit SupervisedRun::judge() {
  if (!evidence_.reason) {
    evidence_.logs = read_logs();
  }
  evidence_.bottlenecks = load_watch_ ? load_watch_->bottlenecks() : std::vector<Bottleneck>{};
  return diagnose(evidence_);
}

// k3s's own log comes first: Rancher's output has mostly the consequences.
std::vector<tenants::SourcedVerdict> SupervisedRun::read_logs() const {
  std::vector<tenants::SourcedVerdict> verdicts;
  for (const tenants::LogExcerpt& excerpt : logs_.read()) {
    if (auto verdict = tenants::judge_log(excerpt.text, [&](std::string_view line) {
          return tenants::conceal_values(line, spec().secrets);
        })) {
      verdicts.push_back({excerpt.file, std::move(*verdict)});
    }
  }
  if (relayed_->output()) {
    std::ranges::move(relayed_->output()->verdicts(), std::back_inserter(verdicts));
  }
  return verdicts;
}

}  // namespace ranchshim::shim
