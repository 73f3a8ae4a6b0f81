// Tells the world how the tenant is doing: `status`, the log, systemd, and /livez, /readyz and /metrics.
#pragma once

#include <optional>

#include "shim/launcher/certificate_watch.h"
#include "shim/launcher/held_reservation.h"
#include "shim/launcher/http_server.h"
#include "shim/launcher/idle_sandbox.h"
#include "shim/launcher/lifecycle.h"
#include "shim/launcher/metrics.h"
#include "shim/launcher/supervised_run.h"
#include "tenants/state/exit_log.h"

namespace ranchshim::shim {

// What has made a tenant unusable, though a restart would not help.
enum class Outage { data, network };

class Reporter {
 public:
  // The supervisor's, which are read whenever a page is asked for.
  struct Subject {
    const Lifecycle& lifecycle;
    const std::optional<SupervisedRun>& run;
    const std::optional<IdleSandbox>& idle;
  };

  Reporter(sys::Loop& loop, HeldReservation& held, Subject subject);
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
  // Just before the sandbox is destroyed.
  void note_sandbox_end(const Sandbox& sandbox);
  void note_restart();
  void note_backup(std::time_t time) { metrics_.last_backup = time; }
  void note_back_out() { ++metrics_.back_outs; }

  // Moves /livez, /readyz and /metrics. On a failure they stay where they were.
  void listen_at(const std::optional<tenants::SocketAddress>& address);

  [[nodiscard]] std::uint64_t restarts() const { return status_.restarts; }
  [[nodiscard]] Metrics present_metrics() const;

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] bool is_cut_off() const {
    return !outages_.empty() && status_.state == tenants::State::ready;
  }
  [[nodiscard]] tenants::Status shown_status() const;

  [[nodiscard]] bool in_crash_loop() const;
  [[nodiscard]] const RelayedSandbox* relayed() const;
  void serve_pages();
  [[nodiscard]] Page page(std::string_view path) const;

  sys::Loop& loop_;
  HeldReservation& held_;
  const Lifecycle& lifecycle_;
  const std::optional<SupervisedRun>& run_;
  const std::optional<IdleSandbox>& idle_;
  tenants::ExitLog exits_;
  tenants::Status status_;
  std::map<Outage, tenants::Wait> outages_;
  CertificateWatch certificates_;
  Metrics metrics_;  // without the present sandbox
  Clock::time_point state_since_ = Clock::now();
  std::optional<HttpServer> http_server_;
};

}  // namespace ranchshim::shim
