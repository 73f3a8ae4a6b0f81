#include "shim/launcher/health/monitor.h"

#include "shim/runtime/log.h"

namespace ranchshim::shim {
namespace {

// Whatever the period: a gate's slot is held, and clients wait, until readiness is seen.
constexpr sys::Duration pause_while_starting{200};

}  // namespace

HealthMonitor::HealthMonitor(sys::Loop& loop, const Sandbox& sandbox, const tenants::HealthSpec& spec,
                             Listener listener, bool is_ready)
    : loop_(loop),
      sandbox_(sandbox),
      spec_(spec),
      listener_(std::move(listener)),
      has_been_ready_(is_ready),
      checks_(spec.checks),
      requesters_(spec.checks.size() + spec.start_checks.size()) {
  checks_.insert(checks_.end(), spec.start_checks.begin(), spec.start_checks.end());
  if (is_ready) {
    drop_start_checks();
  }
  probe(0);
}

void HealthMonitor::drop_start_checks() {
  checks_.resize(spec_.checks.size());
  for (tenants::Check& check : checks_) {
    check.target = check.target_once_ready.empty() ? check.target : check.target_once_ready;
  }
}

void HealthMonitor::probe(std::size_t index) {
  probe_.emplace(loop_, sandbox_, checks_[index], spec_.timeout, requesters_[index],
                 [this, index](const ProbeResult& result) { take(result, index); });
}

void HealthMonitor::take(const ProbeResult& result, std::size_t index) {
  using Outcome = ProbeResult::Outcome;
  const bool could_not_check = result.outcome == Outcome::not_made;
  if (result.outcome != Outcome::passed) {
    const std::string reason = fmt::format("{}{}: {}", could_not_check ? "could not check " : "",
                                           to_string(checks_[index]), result.reason);
    if (std::exchange(last_failure_, reason) != reason && !has_been_ready_) {
      log::debug("not ready: {}", reason);
    }
  }
  if (!std::exchange(could_not_check_, could_not_check) && could_not_check) {
    log::write(log::Level::warn, last_failure_,
               "that does not count against the tenant; look at the launcher's limits on open files, "
               "processes and memory");
  }
  if (result.outcome != Outcome::passed || index + 1 == checks_.size()) {
    conclude_round(result.outcome == Outcome::passed, index);
  } else {
    probe(index + 1);
  }
}

void HealthMonitor::conclude_round(bool passed, std::size_t last) {
  probe_.reset();
  const bool has_become_ready = passed && !std::exchange(has_been_ready_, true);
  if (passed || has_been_ready_) {
    std::ranges::for_each(requesters_, [](std::optional<WorkerProcess>& requester) { requester.reset(); });
  }
  if (has_become_ready) {
    drop_start_checks();
  }
  if (passed) {
    failures_in_a_row_ = 0;
  } else if (has_been_ready_ && !could_not_check_) {
    ++failures_in_a_row_;
    log::write(log::Level::warn, fmt::format("health check failed ({} of {}): {}", failures_in_a_row_,
                                             spec_.failures, last_failure_));
    if (failures_in_a_row_ >= spec_.failures) {
      const auto on_unhealthy = std::move(listener_.on_unhealthy);
      on_unhealthy(std::string(last_failure_));
      return;
    }
  }
  // A start goes on from the check that failed, so that those before it are not made five times a second.
  pause_.emplace(loop_, has_been_ready_ ? spec_.period : pause_while_starting,
                 [this, next = has_been_ready_ ? 0 : last] { probe(next); });
  if (has_become_ready) {
    const sys::Callback on_ready = std::move(listener_.on_ready);
    on_ready();
  }
}

}  // namespace ranchshim::shim
