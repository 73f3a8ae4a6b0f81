// Follows one run's health, from its start until it turns unhealthy.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shim/launcher/health/probe.h"

namespace ranchshim::shim {

class HealthMonitor {
 public:
  struct Listener {
    sys::Callback on_ready;
    // Enough checks in a row have failed, after the tenant had been ready. No more are made.
    std::function<void(const std::string& failure)> on_unhealthy;
  };

  // The spec has at least one check. Either callback may destroy the monitor.
  HealthMonitor(sys::Loop& loop, const Sandbox& sandbox, const tenants::HealthSpec& spec, Listener listener,
                bool is_ready = false);

  [[nodiscard]] const std::string& last_failure() const { return last_failure_; }

 private:
  void drop_start_checks();
  void probe(std::size_t index);
  void take(const ProbeResult& result, std::size_t index);
  void conclude_round(bool passed, std::size_t last);

  sys::Loop& loop_;
  const Sandbox& sandbox_;
  const tenants::HealthSpec& spec_;
  Listener listener_;
  bool has_been_ready_ = false;
  bool could_not_check_ = false;  // at the last attempt
  std::uint32_t failures_in_a_row_ = 0;
  std::string last_failure_ = "no check has answered";
  std::vector<tenants::Check> checks_;  // those that apply now
  // One for each check. They last through a start, since setting OpenSSL up costs more than a check does.
  std::vector<std::optional<WorkerProcess>> requesters_;
  std::optional<Probe> probe_;
  std::optional<sys::Timer> pause_;
};

}  // namespace ranchshim::shim
