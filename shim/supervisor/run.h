// One run, watched: from its admission at the gate to the verdict on its end.
#pragma once

#include <optional>

#include "shim/health/monitor.h"
#include "shim/supervisor/diagnosis.h"
#include "shim/supervisor/oom_watch.h"

namespace ranchshim::shim {

class Run {
 public:
  // None of them may destroy the run.
  struct Listener {
    Callback on_started;
    std::function<void(State)> on_state;  // ready, unhealthy or stopping
  };

  Run(Loop& loop, const Tenancy& tenancy, Listener listener);

  [[nodiscard]] const Instance& instance() const { return instance_; }
  // From readiness until now, or until the run began to end.
  [[nodiscard]] sys::Duration ready_for() const;

  // Passes the signal on. The first call sets the reason and the one deadline.
  void stop(int signal, Reason reason);
  // For the caller that has reaped init. Throws where the workload never ran.
  Exit conclude(sys::ExitStatus init_status);

 private:
  using Clock = std::chrono::steady_clock;

  void on_started();
  void on_ready();
  void wind_down(State state);

  Loop& loop_;
  const tenants::Plan& plan_;
  const sys::Dir& data_dir_;
  Listener listener_;
  tenants::RunLogs logs_;
  Instance instance_;
  Evidence evidence_;
  std::optional<Clock::time_point> ready_at_;
  std::optional<Clock::time_point> ending_at_;
  std::optional<OomWatch> oom_watch_;
  std::optional<Monitor> monitor_;
  std::optional<Timer> start_deadline_;
  std::optional<Timer> stop_deadline_;
};

}  // namespace ranchshim::shim
