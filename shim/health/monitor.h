// Follows one run's health, from its start until it turns unhealthy.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shim/health/probe.h"

namespace ranchshim::shim {

class Monitor {
 public:
  struct Listener {
    Callback on_ready;
    // Enough checks in a row have failed, after the tenant had been ready. No more are made.
    std::function<void(const std::string& failure)> on_unhealthy;
  };

  // The plan has at least one check. Either callback may destroy the monitor.
  Monitor(Loop& loop, const Instance& instance, const tenants::HealthPlan& plan, Listener listener);

  [[nodiscard]] const std::string& last_failure() const { return last_failure_; }

 private:
  void probe(std::size_t index);
  void conclude_round(bool passed, std::size_t last);

  Loop& loop_;
  const Instance& instance_;
  const tenants::HealthPlan& plan_;
  Listener listener_;
  bool has_been_ready_ = false;
  std::uint32_t failures_in_a_row_ = 0;
  std::string last_failure_ = "no check has answered";
  std::vector<tenants::Check> checks_;  // those that apply now
  // One for each check. They last through a start, since setting OpenSSL up costs more than a check does.
  std::vector<std::optional<Errand>> requesters_;
  std::optional<Probe> probe_;
  std::optional<Timer> pause_;
};

}  // namespace ranchshim::shim
