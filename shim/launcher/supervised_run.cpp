#include "shim/launcher/supervised_run.h"

#include "shim/runtime/log.h"
#include "tenants/config/concealment.h"

namespace ranchshim::shim {

namespace {

// For what is left of a Kubernetes tenant that has crashed or is backing out. Its pods cannot be given longer
// without keeping a dead server's container alive, or a neighbour thrashing.
constexpr sys::Duration short_grace{1500};
constexpr sys::Duration first_slow_start_report = std::chrono::seconds(15);
// A sound start logs errors too, and to quote one of those would only mislead.
constexpr sys::Duration surely_hanging = std::chrono::minutes(2);
constexpr sys::Duration longest_between_reports = std::chrono::minutes(5);

constexpr std::chrono::seconds repair_timeout{30};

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
                             Listener listener)
    : loop_(loop),
      spec_(std::move(spec)),
      repair_spec_{.checks = spec_.cluster ? spec_.cluster->repairs : std::vector<tenants::Check>{},
                   .timeout = repair_timeout},
      home_(held.home),
      listener_(std::move(listener)),
      logs_(held.data_dir.root(), spec_.cluster ? spec_.cluster->places.log_files : std::vector<sys::Path>{}),
      output_(spec_.cluster ? std::make_unique<OutputRelay>(loop, spec_.secrets) : nullptr),
      reset_guard_(guard_reset(spec_, held.data_dir)),
      sandbox_(loop, held, spec_, output_ ? output_->inputs() : inherited_output,
               {[this] { on_started(); }, [this] { on_workload_ended(); },
                [this](const sys::Error& error) { on_damage(error); }, listener_.on_outage}) {
  evidence_.any_stop_is_clean = spec_.cluster.has_value();
  evidence_.runs_until_stopped = spec_.cluster && spec_.cluster->runs_until_stopped;
  evidence_.limits = sandbox_.limits();
  const sys::Duration timeout = spec_.health.start_timeout;
  start_deadline_.emplace(loop, timeout, [this, timeout] {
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

void SupervisedRun::use_resolvers(const std::vector<netns::IpAddress>& resolvers) {
  if (resolvers.empty() || resolvers == spec_.network.resolvers) {
    return;
  }
  sandbox_.network().set_resolvers(resolvers);
  spec_.network.resolvers = resolvers;
  std::vector<std::string> names;
  std::ranges::transform(resolvers, std::back_inserter(names),
                         [](const netns::IpAddress& address) { return to_string(address); });
  log::info("the node's resolvers have changed; queries now go to {}", fmt::join(names, ", "));
}

void SupervisedRun::on_started() {
  listener_.on_started();
  if (ending_at_) {
    return;
  }
  oom_watch_.emplace(loop_, sandbox_);
  if (spec_.cluster && spec_.cluster->kubeconfig) {
    kubeconfig_export_.emplace(loop_, *spec_.cluster->kubeconfig, sandbox_.pid());
  }
  if (listener_.on_load) {
    load_watch_.emplace(loop_, sandbox_, home_, listener_.on_load);
  }
  const tenants::HealthSpec& health = spec_.health;
  if (health.checks.empty()) {
    on_ready();
    return;
  }
  const auto on_unhealthy = [this](const std::string& failure) {
    stop(SIGTERM, {tenants::Cause::unhealthy,
                   fmt::format("{} health checks in a row failed: {}", spec_.health.failures, failure),
                   "if it was only slow, raise health.failures or health.timeout", "health.failures"});
  };
  monitor_.emplace(loop_, sandbox_, health, HealthMonitor::Listener{[this] { on_ready(); }, on_unhealthy});
  if (!repair_spec_.checks.empty()) {
    repairs_.emplace(loop_, sandbox_, repair_spec_,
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
  evidence_.runs_until_stopped |= monitor_ && spec_.health.is_profiles;
  if (monitor_ && reset_guard_) {
    reset_guard_->release();
  }
  if (kubeconfig_export_) {
    kubeconfig_export_->note_ready();
  }
  listener_.on_state(tenants::State::ready);
}

void SupervisedRun::on_workload_ended() {
  const bool has_crashed = !ending_at_ && spec_.cluster;
  wind_down(tenants::State::stopping);
  if (has_crashed) {
    kill_soon();
  }
}

void SupervisedRun::on_damage(const sys::Error& error) {
  if (!ending_at_) {
    stop(SIGTERM, {tenants::Cause::unhealthy, error.what(), error.hint(), error.key()});
  }
}

void SupervisedRun::back_out() {
  stop(SIGTERM, {tenants::Cause::stopped, "backed out, since memory thrashed beside ready tenants"});
  output_deadline_.reset();
  kill_soon();
}

void SupervisedRun::kill_soon() {
  stop_deadline_.emplace(loop_, std::min(short_grace, spec_.stop_timeout), [this] { sandbox_.kill(); });
}

void SupervisedRun::stop(int signal, Reason reason) {
  if (load_watch_ && ready_at_ && !ending_at_) {
    load_watch_->sample();
  }
  // First, since Rancher and k3s answer the signal with a fatal line, even one of a lost lease.
  if (!ending_at_ && reason.cause != tenants::Cause::stopped) {
    evidence_.logs = read_logs();
  }
  sandbox_.signal_workload(signal);
  if (output_ && !output_deadline_) {
    output_deadline_.emplace(loop_, spec_.stop_timeout + short_grace, [this] {
      if (output_->abandon()) {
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
  evidence_.survived_oom_kills = oom_watch_ ? oom_watch_->survived() : 0;
  oom_watch_.reset();
  monitor_.reset();
  repairs_.reset();
  start_deadline_.reset();
  next_report_.reset();
  if (load_watch_) {
    load_watch_->end();
  }
  const sys::Duration timeout = spec_.stop_timeout;
  stop_deadline_.emplace(loop_, timeout, [this, timeout] {
    log::write(log::Level::warn, fmt::format("killing what is left after {}", sys::to_string(timeout)),
               "if it needs longer to end cleanly, raise lifecycle.stop_timeout");
    evidence_.killed_after = timeout;
    sandbox_.kill();
  });
  listener_.on_state(state);
}

void SupervisedRun::conclude(sys::ExitStatus init_status,
                             const std::function<void(const tenants::Exit&)>& on_exit) {
  init_is_gone_ = true;
  std::optional<tenants::Exit> failure;
  try {
    evidence_.status = sandbox_.conclude(init_status);
    wind_down(tenants::State::stopping);
    if (reset_guard_ && !evidence_.reason && evidence_.status.number() == 0) {
      reset_guard_->release();
    }
    evidence_.usage = sandbox_.usage();
  } catch (const sys::Error& error) {
    failure = tenants::Exit::of_failed_launch(error);
  }
  start_deadline_.reset();
  stop_deadline_.reset();
  const auto report = [this, failure, on_exit] { on_exit(failure ? *failure : judge()); };
  output_ ? output_->drain(report) : report();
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
          return tenants::conceal_values(line, spec_.secrets);
        })) {
      verdicts.push_back({excerpt.file, std::move(*verdict)});
    }
  }
  if (output_) {
    std::ranges::move(output_->verdicts(), std::back_inserter(verdicts));
  }
  return verdicts;
}

}  // namespace ranchshim::shim
