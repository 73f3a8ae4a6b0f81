#include "shim/launcher/lifecycle.h"

#include <utility>

#include "tenants/state/exit_status.h"

namespace ranchshim::shim {

void Lifecycle::on_launched() {
  has_run_ = true;
  state_ = tenants::State::starting;
}

Lifecycle::Action Lifecycle::on_exit(const tenants::Exit& exit, sys::Duration was_ready_for) {
  has_run_ = false;
  const bool had_started = std::exchange(has_started_, false);
  ending_.status = exit.status;
  // Only a hold or a back-out stops a workload without ending the launcher.
  const bool was_stopped = exit.cause == tenants::Cause::stopped;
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
  return has_ever_started_ && (was_refused || policy_.restart == tenants::Restart::always ||
                               (policy_.restart == tenants::Restart::on_failure && exit.is_failure()) ||
                               (policy_.restarts_after_exit_0 && exit.is_failure() && exit.status == 0));
}

Lifecycle::Action Lifecycle::on_stop_request(int idle_status) {
  ending_.was_asked_for = true;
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

Lifecycle::Action Lifecycle::on_hold_request(std::string_view name) {
  if (is_held_ || is_leaving_) {
    throw sys::Error(
        fmt::format("tenant \"{}\" is {}", name, is_held_ ? "already held for a backup" : "stopping"),
        "wait until that is over");
  }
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
  is_leaving_ = true;
  return Action::exit;
}

}  // namespace ranchshim::shim
