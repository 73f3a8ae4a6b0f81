// Tells the world how the tenant is doing: `status`, the log, systemd, and /livez, /readyz and /metrics.
#pragma once

#include <optional>

#include "shim/launcher/certificate_watch.h"
#include "shim/launcher/held_reservation.h"
#include "shim/launcher/http_server.h"
#include "shim/launcher/lifecycle.h"
#include "shim/launcher/metrics.h"
#include "shim/launcher/supervised_run.h"
#include "tenants/state/exit_log.h"

namespace ranchshim::shim {

// What has made a tenant unusable, though a restart would not help.
enum class Outage { data, network };

class Reporter {
 public:
  // `lifecycle` and `run` are the supervisor's, and are read whenever a page is asked for.
  Reporter(sys::Loop& loop, const HeldReservation& held, const Lifecycle& lifecycle,
           const std::optional<SupervisedRun>& run);
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;
  ~Reporter();

  // The lifecycle has entered a state.
  void note_state();
  // While it lasts, a tenant that would be ready shows as unhealthy, but /livez stays green.
  void note_outage(Outage kind, const std::optional<sys::Error>& outage);
  // It shows until the state changes.
  void note_wait(const tenants::Wait& wait);
  void publish() noexcept;
  void note_start();
  // While the run is still there, if it ever was.
  void note_exit(tenants::Exit exit);
  void note_restart();
  void note_back_out() { ++metrics_.back_outs; }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] bool is_cut_off() const {
    return !outages_.empty() && status_.state == tenants::State::ready;
  }
  [[nodiscard]] tenants::Status shown_status() const;

  [[nodiscard]] bool in_crash_loop() const;
  [[nodiscard]] Metrics present_metrics() const;
  [[nodiscard]] Page page(std::string_view path) const;

  const HeldReservation& held_;
  const Lifecycle& lifecycle_;
  const std::optional<SupervisedRun>& run_;
  tenants::ExitLog exits_;
  tenants::Status status_;
  std::map<Outage, tenants::Wait> outages_;
  CertificateWatch certificates_;
  Metrics metrics_;  // without the present run
  Clock::time_point state_since_ = Clock::now();
  std::optional<HttpServer> http_server_;
};

}  // namespace ranchshim::shim
