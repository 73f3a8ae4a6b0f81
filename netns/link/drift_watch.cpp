#include "netns/link/drift_watch.h"

#include <fmt/format.h>

#include <algorithm>

#include "netns/allocation.h"
#include "netns/kernel/host.h"

namespace ranchshim::netns {
namespace {

// One command makes a burst of notices. The first check waits as long, which keeps it out of the launch.
constexpr sys::Duration settling_time{100};
// After a repair or a failure. A program that undoes each repair must not make the launcher spin.
constexpr sys::Duration repair_pause{1000};
constexpr int most_failed_repairs = 3;

// The launcher's own trouble says nothing about the tenant's network.
bool is_shortage(const sys::Error& error) {
  const int code = error.code();
  return code == EMFILE || code == ENFILE || code == ENOMEM || code == ENOBUFS;
}

}  // namespace

DriftWatch::Subscription::Subscription(DriftWatch& owner, const RoutingInterest& interest)
    : monitor(interest), watch(owner.loop_, monitor.fd(), [this, &owner] {
        monitor.discard();
        owner.schedule_check();
      }) {}

DriftWatch::DriftWatch(sys::Loop& loop, const Routing& node, const Namespace& tenant, Veth& veth,
                       const NetworkSettings& settings, std::function<void(const sys::Error&)> on_failure)
    : loop_(loop),
      node_(node),
      tenant_(tenant),
      veth_(veth),
      settings_(settings),
      on_failure_(std::move(on_failure)) {
  schedule_check();
}

void DriftWatch::schedule_check() {
  if (!next_check_) {
    const auto pause = std::chrono::ceil<sys::Duration>(paused_until_ - Clock::now());
    next_check_.emplace(loop_, std::max(pause, settling_time), [this] { check(); });
  }
}

void DriftWatch::check() {
  next_check_.reset();
  Findings found;
  std::optional<sys::Error> outage;
  bool is_repairing = false;
  try {
    const std::optional<Link> uplink = node_.link_towards(gateway_address);
    // First, so that a change is either seen by the repair or followed by a notice.
    subscribe(uplink);
    is_repairing = true;
    veth_.repair(found);
    outage = restore_forwarding(uplink, found);
    is_repairing = false;
    if (subscribe(uplink)) {
      schedule_check();  // the link is a new one, and was not watched until now
    }
  } catch (const sys::Error& error) {
    report_repairs(found);
    retry_or_fail(error, is_repairing && !is_shortage(error));
    return;
  }
  failed_repairs_ = 0;
  has_warned_of_retry_ = false;
  report_repairs(found);
  report_outage(outage);
}

// True where a subscription that existed has changed.
bool DriftWatch::subscribe(const std::optional<Link>& uplink) {
  RoutingInterest outer = veth_.interest_on_node();
  outer.uplink = uplink ? uplink->index : 0;
  const RoutingInterest inner = veth_.interest_in_tenant();
  if (!on_node_) {
    on_node_.emplace(*this, outer);
  }
  if (!in_tenant_) {
    tenant_.visit([&] { in_tenant_.emplace(*this, inner); });
  }
  const bool has_changed = on_node_->monitor.set_interest(outer);
  return in_tenant_->monitor.set_interest(inner) || has_changed;
}

// The kernel forwards a packet only if the link that it came in on says so. Returns what is not ours to set.
std::optional<sys::Error> DriftWatch::restore_forwarding(const std::optional<Link>& uplink,
                                                         Findings& found) const {
  try {
    if (require_forwarding()) {
      found.emplace_back("IPv4 forwarding was off");
    }
    if (uplink && require_forwarding(uplink->name)) {
      found.push_back(fmt::format("IPv4 forwarding was off on {}", uplink->name));
    }
  } catch (const sys::Error& error) {
    // ENOENT: the uplink has just gone.
    if (is_shortage(error) || error.code() == ENOENT) {
      throw;
    }
    return error;
  }
  veth_.restore_forwarding(found);
  return std::nullopt;
}

void DriftWatch::warn(const sys::Error& error) const {
  if (settings_.warn) {
    settings_.warn(error);
  }
}

void DriftWatch::report_repairs(const Findings& found) {
  if (found.empty()) {
    return;
  }
  paused_until_ = Clock::now() + repair_pause;
  warn(sys::Error(fmt::format("repaired the tenant's network: {}", fmt::join(found, "; ")),
                  "another program changed it; if that is a network manager, have it ignore the links "
                  "rshim* and their routes"));
}

void DriftWatch::report_outage(const std::optional<sys::Error>& outage) {
  const std::string text = outage ? outage->what() : "";
  if (std::exchange(outage_, text) != text && settings_.on_outage) {
    settings_.on_outage(outage);
  }
}

void DriftWatch::retry_or_fail(const sys::Error& error, bool is_damage) {
  if (is_damage && ++failed_repairs_ == most_failed_repairs) {
    const auto on_failure = on_failure_;
    on_failure(error);
    return;
  }
  // A repair often fails only because the other program has not finished.
  if (!is_damage && !std::exchange(has_warned_of_retry_, true)) {
    warn(sys::Error(fmt::format("cannot check the tenant's network, and keeps trying: {}", error.what()),
                    error.hint()));
  }
  paused_until_ = Clock::now() + repair_pause;
  schedule_check();
}

}  // namespace ranchshim::netns
