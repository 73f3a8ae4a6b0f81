// One run, watched: from its admission at the gate to the verdict on its end.
#pragma once

#include <optional>

#include "shim/launcher/diagnosis.h"
#include "shim/launcher/health/monitor.h"
#include "shim/launcher/kubeconfig_export.h"
#include "shim/launcher/load/load_watch.h"
#include "shim/launcher/load/oom_watch.h"
#include "shim/launcher/output_relay.h"
#include "tenants/distro/reset_guard.h"
#include "tenants/distro/run_logs.h"

namespace ranchshim::shim {

class SupervisedRun {
 public:
  // None of them may destroy the run.
  struct Listener {
    sys::Callback on_started;
    std::function<void(tenants::State)> on_state;  // ready, unhealthy or stopping
    std::function<void(const tenants::Wait&)> on_slow_start;
    LoadWatch::Listener on_load;  // empty: the load is not sampled
    std::function<void(const std::optional<sys::Error>&)> on_outage;
  };

  SupervisedRun(sys::Loop& loop, const SandboxResources& held, tenants::RunSpec spec, Listener listener);

  [[nodiscard]] const tenants::RunSpec& spec() const { return spec_; }
  [[nodiscard]] const Sandbox& sandbox() const { return sandbox_; }
  // From readiness until now, or until the run began to end.
  [[nodiscard]] sys::Duration ready_for() const;

  // An empty list is taken for a file that is being rewritten.
  void use_resolvers(const std::vector<netns::IpAddress>& resolvers);
  // Passes the signal on. The first call sets the reason and the one deadline.
  void stop(int signal, Reason reason);
  // An orderly stop, as for a tenant that is unhealthy.
  void on_damage(const sys::Error& error);
  // A stop that frees the tenant's memory within seconds.
  void back_out();
  [[nodiscard]] bool is_over() const { return init_is_gone_; }
  [[nodiscard]] bool has_init(pid_t pid) const { return !init_is_gone_ && pid == sandbox_.pid(); }
  // For the caller that has reaped init. `on_exit` comes once the last output has been passed on, and may
  // destroy the run.
  void conclude(sys::ExitStatus init_status, const std::function<void(const tenants::Exit&)>& on_exit);

 private:
  using Clock = std::chrono::steady_clock;

  void on_started();
  void on_ready();
  void on_workload_ended();

  void report_slow_start(sys::Duration after);
  void wind_down(tenants::State state);
  void kill_soon();
  tenants::Exit judge();
  [[nodiscard]] std::vector<tenants::SourcedVerdict> read_logs() const;

  sys::Loop& loop_;
  tenants::RunSpec spec_;
  const tenants::HealthSpec repair_spec_;
  const cgroups::Home& home_;

  Listener listener_;
  tenants::RunLogs logs_;
  std::unique_ptr<OutputRelay> output_;
  std::optional<tenants::ResetGuard> reset_guard_;  // before the sandbox, so that it outlives it
  Sandbox sandbox_;
  Evidence evidence_;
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
  bool init_is_gone_ = false;
};

}  // namespace ranchshim::shim
