// Notices what other programs do to a tenant's link, its routes and the node's forwarding, and repairs it.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "netns/kernel/routing_monitor.h"
#include "netns/link/veth.h"
#include "netns/settings.h"
#include "sys/events.h"

namespace ranchshim::netns {

class DriftWatch {
 public:
  // All must outlive this object. `on_failure` is told where a repair keeps failing, and may destroy it.
  DriftWatch(sys::Loop& loop, const Routing& node, const Namespace& tenant, Veth& veth,
             const NetworkSettings& settings, std::function<void(const sys::Error&)> on_failure);
  DriftWatch(const DriftWatch&) = delete;
  DriftWatch& operator=(const DriftWatch&) = delete;
  ~DriftWatch() = default;

 private:
  using Clock = std::chrono::steady_clock;
  struct Subscription {
    Subscription(DriftWatch& owner, const RoutingInterest& interest);

    RoutingMonitor monitor;
    sys::Watch watch;
  };

  void schedule_check();
  void check();
  bool subscribe(const std::optional<Link>& uplink);
  std::optional<sys::Error> restore_forwarding(const std::optional<Link>& uplink, Findings& found) const;
  void warn(const sys::Error& error) const;
  void report_repairs(const Findings& found);
  void report_outage(const std::optional<sys::Error>& outage);
  void retry_or_fail(const sys::Error& error, bool is_damage);

  sys::Loop& loop_;
  const Routing& node_;
  const Namespace& tenant_;
  Veth& veth_;
  const NetworkSettings& settings_;
  std::function<void(const sys::Error&)> on_failure_;
  std::optional<Subscription> on_node_;
  std::optional<Subscription> in_tenant_;
  std::optional<sys::Timer> next_check_;
  Clock::time_point paused_until_;
  std::string outage_;  // the one last reported
  int failed_repairs_ = 0;
  bool has_warned_of_retry_ = false;
};

}  // namespace ranchshim::netns
