// Tells the world how the tenant is doing: `status`, the log, systemd, and /livez, /readyz and /metrics.
#pragma once

#include <optional>

#include "shim/endpoint.h"
#include "shim/health/metrics.h"
#include "shim/state/exit_log.h"
#include "shim/supervisor/backoff.h"
#include "shim/supervisor/certificate_watch.h"
#include "shim/supervisor/run.h"

namespace ranchshim::shim {

class Reporter {
 public:
  // `backoff` and `run` are the supervisor's, and are read whenever a page is asked for.
  Reporter(Loop& loop, const Tenancy& tenancy, const Backoff& backoff, const std::optional<Run>& run);
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;
  ~Reporter();

  [[nodiscard]] State state() const { return status_.state; }
  void enter(State state);
  // It shows until the state changes.
  void note_wait(const Wait& wait);
  void note_start();
  // While the run is still there, if it ever was.
  void note_exit(const Exit& exit);
  void note_restart(Cause cause);
  void note_back_out() { ++metrics_.back_outs; }

 private:
  using Clock = std::chrono::steady_clock;

  void publish() noexcept;
  [[nodiscard]] bool in_crash_loop() const;
  [[nodiscard]] Metrics present_metrics() const;
  [[nodiscard]] Page page(std::string_view path) const;

  const Tenancy& tenancy_;
  const Backoff& backoff_;
  const std::optional<Run>& run_;
  ExitLog exits_;
  Status status_;
  CertificateWatch certificates_;
  Metrics metrics_;  // without the present run
  Clock::time_point state_since_ = Clock::now();
  std::optional<Endpoint> endpoint_;
};

}  // namespace ranchshim::shim
