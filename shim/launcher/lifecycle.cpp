#include "shim/launcher/lifecycle.h"

#include <utility>

#include "tenants/state/exit_status.h"

namespace ranchshim::shim {
namespace {

// The shipped unit takes 143 for a success, and 125 to 127 for refusals.
bool is_restarted_by_unit(int status) {
  return status != 0 && status != 143 && (status < 125 || status > 127);
}

}  // namespace

void Lifecycle::set_policy(const tenants::RestartPolicy& policy) {
  policy_ = policy;
  backoff_.set_longest(policy.backoff_max);
}

void Lifecycle::on_launched(bool in_place) {
  is_in_place_ = in_place;
  has_run_ = true;
  state_ = tenants::State::starting;
}

Lifecycle::Action Lifecycle::on_exit(const tenants::Exit& exit, sys::Duration was_ready_for) {
  has_run_ = false;
  const bool had_started = std::exchange(has_started_, false);
  ending_.status = exit.status;
  // Only a hold, a back-out or a restart stops a workload without ending the launcher.
  const bool was_stopped = std::exchange(is_restart_due_, false) || exit.cause == tenants::Cause::stopped;
  if (had_started) {
    const bool was_short = is_in_place_ && !was_stopped && was_ready_for < std::chrono::minutes(1);
    short_runs_in_place_ = was_short ? short_runs_in_place_ + 1 : 0;
  }
  if (was_stopped) {
    backoff_.after_hold(was_ready_for);
  }
  if (is_leaving_ || !(was_stopped || should_restart(exit, had_started))) {
    return leave();
  }
  if (is_held_) {
    return grant_hold();
  }
  if (was_stopped) {
    return queue();
  }
  pause_ = backoff_.after_run(was_ready_for);
  state_ = tenants::State::backoff;
  return Action::back_off;
}

// A tenant that could never be launched has a fault in its set-up, which trying again would only bury.
bool Lifecycle::should_restart(const tenants::Exit& exit, bool had_started) const {
  // The policy is about the workload's exits, and this is the launcher's own trouble.
  const bool was_refused = !had_started && exit.status == tenants::exit_status::refused;
  if (policy_.leaves_first_start_to_systemd && policy_.restart == tenants::Restart::on_failure &&
      !has_been_ready_ && had_started && is_restarted_by_unit(exit.status)) {
    return false;
  }
  return has_ever_started_ && (was_refused || policy_.restart == tenants::Restart::always ||
                               (policy_.restart == tenants::Restart::on_failure && exit.is_failure()) ||
                               (policy_.restarts_after_exit_0 && exit.is_failure() && exit.status == 0));
}

Lifecycle::Action Lifecycle::on_stop_request(int idle_status) {
  ending_.was_asked_for = true;
  ending_.wants_new_launcher = false;
  if (has_run_) {
    is_leaving_ = true;
    return Action::stop_run;
  }
  if (is_leaving_) {
    return Action::none;
  }
  ending_.status = idle_status;
  return leave();
}

void Lifecycle::require_free(std::string_view name) const {
  if (is_held_ || is_leaving_) {
    throw sys::Error(
        fmt::format("tenant \"{}\" is {}", name, is_held_ ? "already held for a backup" : "stopping"),
        "wait until that is over");
  }
}

Lifecycle::Action Lifecycle::on_restart_request(std::string_view name) {
  require_free(name);
  is_restart_due_ = has_run_;
  return has_run_ ? Action::stop_run : queue();
}

Lifecycle::Action Lifecycle::on_relaunch_request(std::string_view name) {
  require_free(name);
  ending_.wants_new_launcher = true;
  is_leaving_ = true;
  return has_run_ ? Action::stop_run : leave();
}

Lifecycle::Action Lifecycle::on_hold_request(std::string_view name) {
  require_free(name);
  is_held_ = true;
  return has_run_ ? Action::stop_run : grant_hold();
}

Lifecycle::Action Lifecycle::on_hold_over() {
  is_held_ = false;
  return has_run_ || is_leaving_ ? Action::none : queue();
}

Lifecycle::Action Lifecycle::queue() {
  state_ = tenants::State::queued;
  return Action::queue;
}

Lifecycle::Action Lifecycle::grant_hold() {
  state_ = tenants::State::queued;
  return Action::grant_hold;
}

Lifecycle::Action Lifecycle::leave() {
  state_ = tenants::State::stopping;
  is_leaving_ = true;
  return Action::exit;
}

}  // namespace ranchshim::shim
