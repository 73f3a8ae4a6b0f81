// Tells the world how the tenant is doing: `status`, the log, systemd, and /livez, /readyz and /metrics.
#pragma once

#include <optional>

#include "shim/launcher/certificate_watch.h"
#include "shim/launcher/http_server.h"
#include "shim/launcher/metrics.h"
#include "shim/launcher/supervised_run.h"
#include "shim/runtime/backoff.h"
#include "tenants/state/exit_log.h"

namespace ranchshim::shim {

class Reporter {
 public:
  // `backoff` and `run` are the supervisor's, and are read whenever a page is asked for.
  Reporter(sys::Loop& loop, const HeldReservation& held, const Backoff& backoff,
           const std::optional<SupervisedRun>& run);
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;
  ~Reporter();

  [[nodiscard]] tenants::State state() const { return status_.state; }
  void enter(tenants::State state);
  // It shows until the state changes.
  void note_wait(const tenants::Wait& wait);
  void note_start();
  // While the run is still there, if it ever was.
  void note_exit(const tenants::Exit& exit);
  void note_restart(tenants::Cause cause);
  void note_back_out() { ++metrics_.back_outs; }

 private:
  using Clock = std::chrono::steady_clock;

  void publish() noexcept;
  [[nodiscard]] bool in_crash_loop() const;
  [[nodiscard]] Metrics present_metrics() const;
  [[nodiscard]] Page page(std::string_view path) const;

  const HeldReservation& held_;
  const Backoff& backoff_;
  const std::optional<SupervisedRun>& run_;
  tenants::ExitLog exits_;
  tenants::Status status_;
  CertificateWatch certificates_;
  Metrics metrics_;  // without the present run
  Clock::time_point state_since_ = Clock::now();
  std::optional<HttpServer> http_server_;
};

}  // namespace ranchshim::shim
