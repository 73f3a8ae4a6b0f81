// The launcher's life once it holds its reservation: start the tenant, watch over it, and end it.
#pragma once

#include <optional>

#include "shim/launcher/admission.h"
#include "shim/launcher/freeze_lease.h"
#include "shim/launcher/held_reservation.h"
#include "shim/launcher/hold_lease.h"
#include "shim/launcher/idle_sandbox.h"
#include "shim/launcher/lifecycle.h"
#include "shim/launcher/program_share.h"
#include "shim/launcher/reporter.h"
#include "shim/launcher/supervised_run.h"
#include "shim/launcher/version_query.h"
#include "tenants/spec/host.h"

namespace ranchshim::shim {

// Turns events into the Lifecycle's inputs, and carries out what that decides.
class Supervisor {
 public:
  using Pods = SupervisedRun::Pods;

  Supervisor(sys::Loop& loop, tenants::Config config, const tenants::Host& host, HeldReservation& held,
             sys::Fd signals);

  // Returns once nothing of the tenant runs.
  Ending supervise();

  [[nodiscard]] const tenants::Config& config() const { return config_; }
  [[nodiscard]] const tenants::Policy& policy() const { return policy_; }
  [[nodiscard]] tenants::State state() const { return lifecycle_.state(); }
  [[nodiscard]] const std::optional<tenants::SharedPrograms>& shared_programs() const {
    return programs_.programs();
  }
  [[nodiscard]] Reporter& reporter() { return reporter_; }
  [[nodiscard]] Admission& admission() { return admission_; }
  // The one that the tenant has, with a run in it or between two. Null where it has none.
  [[nodiscard]] RelayedSandbox* sandbox() const;

  // Asks the k3s or RKE2 that `config` would run, in the sandbox that the tenant has. Where that cannot be
  // done, there is no query, and `on_done` is called at once with the version that last ran.
  std::unique_ptr<VersionQuery> ask_version_in_place(const tenants::Config& config,
                                                     const VersionQuery::Completion& on_done);
  // For a change of limits, health checks or [lifecycle]. On a failure nothing has changed.
  void reconfigure(tenants::Config config);

  void stop(int signal);
  // These throw where the tenant is held for a backup, or is stopping.
  void restart(Pods pods, tenants::Config config);
  void relaunch();
  void hold(sys::Channel& caller);
  void freeze(sys::Channel& caller);

 private:
  using Action = Lifecycle::Action;

  void perform(Action action);
  void adopt(tenants::Config config);
  void recover(const sys::Error& error);
  void queue();
  void ask_version();
  void fetch_programs(const std::optional<tenants::Version>& version);
  void launch(const std::optional<tenants::Version>& version);
  void start_run(tenants::RunSpec spec);
  SupervisedRun::Listener run_listener();
  void on_load(sys::Bytes working_set, const std::optional<Thrash>& thrash);
  void on_state(tenants::State state);
  void on_exit(const tenants::Exit& exit);
  void settle_pods();
  void back_off();
  void end_idle_sandbox(sys::Callback then);
  void on_idle_sandbox_gone(sys::ExitStatus init_status);
  void stop_run(int signal, std::string detail, Pods pods);
  void thaw();
  void read_signals();
  void grant_hold();
  void leave();

  sys::Loop& loop_;
  tenants::Config config_;
  const tenants::Host& host_;
  HeldReservation& held_;
  const tenants::Reservation& reservation_;
  tenants::Policy policy_;
  sys::Fd signals_;
  sys::Watch signal_watch_;
  Lifecycle lifecycle_;
  // At most one of these two.
  std::optional<SupervisedRun> run_;
  std::optional<IdleSandbox> idle_;
  sys::Callback after_idle_;  // waits for the idle sandbox to end
  Reporter reporter_;
  Admission admission_;
  std::unique_ptr<VersionQuery> version_query_;
  ProgramShare programs_;
  std::optional<tenants::Version> version_;  // the last that a start has learnt
  int unanswered_queries_ = 0;
  std::optional<sys::Timer> pause_;
  std::optional<HoldLease> hold_;
  std::optional<FreezeLease> freeze_;
  bool has_left_ = false;
};

}  // namespace ranchshim::shim
