// A tenant's states, and what its launcher does next in each. It only decides, so it needs no privilege.
//
//   queued -> starting -> ready -> stopping or unhealthy -> the end
//     ^------------ backoff, held, restarted or backed out ---'
#pragma once

#include <cstdint>

#include "shim/runtime/backoff.h"
#include "tenants/spec/policy.h"
#include "tenants/state/status.h"

namespace ranchshim::shim {

struct Ending {
  int status = 0;              // the workload's
  bool was_asked_for = false;  // by a signal or `ranchshim stop`, even if the workload had just failed
  bool wants_new_launcher = false;
};

class Lifecycle {
 public:
  enum class Action {
    none,
    queue,  // at the gate
    stop_run,
    back_off,    // for pause()
    grant_hold,  // leave the gate, and tell the backup that nothing runs
    exit,
  };

  Lifecycle(const tenants::RestartPolicy& policy, std::uint32_t seed)
      : policy_(policy), backoff_(policy.backoff_max, seed) {}

  [[nodiscard]] tenants::State state() const { return state_; }
  [[nodiscard]] bool is_leaving() const { return is_leaving_; }
  [[nodiscard]] sys::Duration pause() const { return pause_; }
  [[nodiscard]] const Ending& ending() const { return ending_; }
  // `ready_for` is that of the present run: zero unless it is ready.
  [[nodiscard]] bool in_crash_loop(sys::Duration ready_for) const {
    return backoff_.in_crash_loop(ready_for);
  }

  // Whether a crash would now be followed by a restart.
  [[nodiscard]] bool restarts_after_failure() const { return policy_.restart != tenants::Restart::never; }
  // After a run that has left its pods: false once restarting beside them has not helped.
  [[nodiscard]] bool may_keep_pods() const { return short_runs_in_place_ <= most_short_runs_in_place; }

  void set_policy(const tenants::RestartPolicy& policy);
  void on_launched(bool in_place = false);
  void on_workload_started() { has_started_ = has_ever_started_ = true; }
  // Ready, unhealthy or stopping.
  void on_run_state(tenants::State state) {
    state_ = state;
    has_been_ready_ = has_been_ready_ || state == tenants::State::ready;
  }
  // Also for a run that could not be launched.
  Action on_exit(const tenants::Exit& exit, sys::Duration was_ready_for);
  Action on_pause_over() { return queue(); }

  // With no run to stop, the launcher ends with `idle_status`.
  Action on_stop_request(int idle_status);
  // These four throw where the tenant is held, or is stopping.
  void require_free(std::string_view name) const;
  Action on_restart_request(std::string_view name);
  Action on_relaunch_request(std::string_view name);
  Action on_hold_request(std::string_view name);
  Action on_hold_over();

 private:
  static constexpr std::uint32_t most_short_runs_in_place = 2;

  [[nodiscard]] bool should_restart(const tenants::Exit& exit, bool had_started) const;
  Action queue();
  Action grant_hold();
  Action leave();

  tenants::RestartPolicy policy_;
  Backoff backoff_;
  tenants::State state_ = tenants::State::queued;
  sys::Duration pause_{};
  Ending ending_;
  std::uint32_t short_runs_in_place_ = 0;
  bool has_been_ready_ = false;
  bool has_run_ = false;
  bool is_in_place_ = false;
  bool is_restart_due_ = false;
  bool has_started_ = false;  // the workload, since the last exit
  bool has_ever_started_ = false;
  bool is_held_ = false;
  bool is_leaving_ = false;
};

}  // namespace ranchshim::shim
