// One run, watched: from its admission at the gate to the verdict on its end.
#pragma once

#include <optional>

#include "shim/launcher/diagnosis.h"
#include "shim/launcher/health/monitor.h"
#include "shim/launcher/kubeconfig_export.h"
#include "shim/launcher/load/load_watch.h"
#include "shim/launcher/load/oom_watch.h"
#include "shim/launcher/relayed_sandbox.h"
#include "tenants/distro/reset_guard.h"
#include "tenants/distro/run_logs.h"

namespace ranchshim::shim {

// For what is left of a Kubernetes tenant that has crashed or is backing out. Its pods cannot be given longer
// without keeping a dead server's container alive, or a neighbour thrashing.
inline constexpr sys::Duration short_grace{1500};

class SupervisedRun {
 public:
  // None but the last may destroy the run.
  struct Listener {
    sys::Callback on_started;
    std::function<void(tenants::State)> on_state;  // ready, unhealthy or stopping
    std::function<void(const tenants::Wait&)> on_slow_start;
    LoadWatch::Listener on_load;  // empty: the load is not sampled
    std::function<void(const std::optional<sys::Error>&)> on_outage;
    // Once the last output has been passed on.
    std::function<void(const tenants::Exit&)> on_exit;
  };

  // What becomes of the pods when the workload ends.
  enum class Pods { end, keep };

  // It runs in `kept`, the sandbox that the last run has left, or else in a new one.
  // It takes `kept` unless it throws.
  SupervisedRun(sys::Loop& loop, const SandboxResources& held, tenants::RunSpec spec, Listener listener,
                std::unique_ptr<RelayedSandbox>& kept);

  [[nodiscard]] RelayedSandbox& relayed() const { return *relayed_; }
  [[nodiscard]] const tenants::RunSpec& spec() const { return relayed_->spec(); }
  [[nodiscard]] const Sandbox& sandbox() const { return relayed_->sandbox(); }
  // From readiness until now, or until the run began to end.
  [[nodiscard]] sys::Duration ready_for() const;
  [[nodiscard]] bool is_ending() const { return ending_at_.has_value(); }

  // For a crash, and for a workload that fails its checks. Only a Kubernetes tenant has pods to keep.
  void on_failure(Pods pods);
  // Takes the limits, the health checks and the stop timeout from `wanted`.
  void update(const tenants::RunSpec& wanted);
  // While the tenant is frozen.
  void suspend_checks(bool suspended);

  // Passes the signal on. The first call sets the reason and the one deadline. Once a call has said that the
  // pods end, they do.
  void stop(int signal, Reason reason, Pods pods = Pods::end);
  // An orderly stop, as for a tenant that is unhealthy.
  void on_damage(const sys::Error& error);
  // A stop that frees the tenant's memory within seconds.
  void back_out();

  [[nodiscard]] bool is_over() const { return init_is_gone_; }
  [[nodiscard]] bool has_init(pid_t pid) const { return !init_is_gone_ && pid == sandbox().pid(); }
  // For the caller that has reaped init.
  void conclude(sys::ExitStatus init_status);
  // After on_exit, before the run is destroyed. Null unless its pods were kept.
  std::unique_ptr<RelayedSandbox> release_sandbox();

 private:
  using Clock = std::chrono::steady_clock;

  std::unique_ptr<RelayedSandbox> start(const SandboxResources& held, tenants::RunSpec spec,
                                        std::unique_ptr<RelayedSandbox>& kept);
  void on_started();
  void watch_health();
  void set_start_deadline();
  void on_ready();
  void on_workload_ended();
  void on_only_pods_left(sys::ExitStatus status);
  void report_slow_start(sys::Duration after);
  void set_pods(Pods pods);
  void wind_down(tenants::State state);
  void on_stop_timeout(sys::Duration timeout);
  void kill_soon();
  void gather_evidence(sys::ExitStatus status);
  void report_exit(const std::optional<tenants::Exit>& failure);
  tenants::Exit judge();
  [[nodiscard]] std::vector<tenants::SourcedVerdict> read_logs() const;

  sys::Loop& loop_;
  const tenants::HealthSpec repair_spec_;
  const cgroups::Home& home_;
  Listener listener_;
  tenants::RunLogs logs_;
  cgroups::Usage usage_before_;                     // of the earlier runs in this sandbox
  std::optional<tenants::ResetGuard> reset_guard_;  // before the sandbox, so that it outlives it
  std::unique_ptr<RelayedSandbox> relayed_;
  Evidence evidence_;
  Clock::time_point launched_at_ = Clock::now();
  std::optional<Clock::time_point> ready_at_;
  std::optional<Clock::time_point> ending_at_;
  std::optional<OomWatch> oom_watch_;
  std::optional<LoadWatch> load_watch_;
  std::optional<KubeconfigExport> kubeconfig_export_;
  std::optional<HealthMonitor> monitor_;
  std::optional<HealthMonitor> repairs_;
  std::optional<sys::Timer> next_report_;
  std::optional<sys::Timer> start_deadline_;
  std::optional<sys::Timer> stop_deadline_;
  std::optional<sys::Timer> output_deadline_;
  Pods pods_ = Pods::end;
  bool has_started_ = false;
  bool are_checks_suspended_ = false;
  bool init_is_gone_ = false;
};

}  // namespace ranchshim::shim
