// One run, watched: from its admission at the gate to the verdict on its end.
#pragma once

#include <optional>

#include "shim/health/monitor.h"
#include "shim/launch/output_relay.h"
#include "shim/launch/reset_guard.h"
#include "shim/supervisor/diagnosis.h"
#include "shim/supervisor/kubeconfig_export.h"
#include "shim/supervisor/load_watch.h"
#include "shim/supervisor/oom_watch.h"
#include "tenants/storage/run_logs.h"

namespace ranchshim::shim {

class Run {
 public:
  // None of them may destroy the run.
  struct Listener {
    Callback on_started;
    std::function<void(State)> on_state;  // ready, unhealthy or stopping
    std::function<void(const Wait&)> on_slow_start;
    LoadWatch::Listener on_load;
  };

  Run(Loop& loop, const Tenancy& tenancy, const tenants::RunSpec& spec, Listener listener);

  [[nodiscard]] const Instance& instance() const { return instance_; }
  // From readiness until now, or until the run began to end.
  [[nodiscard]] sys::Duration ready_for() const;

  // Passes the signal on. The first call sets the reason and the one deadline.
  void stop(int signal, Reason reason);
  // A stop that frees the tenant's memory within seconds.
  void back_out();
  [[nodiscard]] bool has_init(pid_t pid) const { return !init_is_gone_ && pid == instance_.pid(); }
  // For the caller that has reaped init. `on_exit` comes once the last output has been passed on, and may
  // destroy the run.
  void conclude(sys::ExitStatus init_status, const std::function<void(const Exit&)>& on_exit);

 private:
  using Clock = std::chrono::steady_clock;

  void on_started();
  void on_ready();
  void on_workload_ended();
  void report_slow_start(sys::Duration after);
  void wind_down(State state);
  void kill_soon();
  Exit judge();
  [[nodiscard]] std::vector<tenants::SourcedVerdict> read_logs() const;

  Loop& loop_;
  const tenants::Plan& plan_;
  const cgroups::Home& home_;
  const sys::Dir& data_dir_;
  Listener listener_;
  tenants::RunLogs logs_;
  std::unique_ptr<OutputRelay> output_;
  ResetGuard reset_guard_;  // before the instance, so that it outlives it
  Instance instance_;
  Evidence evidence_;
  std::optional<Clock::time_point> ready_at_;
  std::optional<Clock::time_point> ending_at_;
  std::optional<OomWatch> oom_watch_;
  std::optional<LoadWatch> load_watch_;
  std::optional<KubeconfigExport> kubeconfig_export_;
  std::optional<Monitor> monitor_;
  std::optional<Monitor> repairs_;
  std::optional<Timer> next_report_;
  std::optional<Timer> start_deadline_;
  std::optional<Timer> stop_deadline_;
  std::optional<Timer> output_deadline_;
  bool init_is_gone_ = false;
};

}  // namespace ranchshim::shim
