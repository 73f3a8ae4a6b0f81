#include "shim/health/monitor.h"

#include "shim/output/log.h"

namespace ranchshim::shim {
namespace {

// Whatever the period: a gate's slot is held, and clients wait, until readiness is seen.
constexpr sys::Duration pause_while_starting{200};

}  // namespace

Monitor::Monitor(Loop& loop, const Instance& instance, const tenants::HealthPlan& plan, Listener listener)
    : loop_(loop),
      instance_(instance),
      plan_(plan),
      listener_(std::move(listener)),
      requesters_(plan.checks.size()) {
  probe(0);
}

void Monitor::probe(std::size_t index) {
  probe_.emplace(loop_, instance_, plan_.checks[index], plan_.timeout, requesters_[index],
                 [this, index](const std::optional<std::string>& failure) {
                   if (failure) {
                     const std::string reason =
                         fmt::format("{}: {}", to_string(plan_.checks[index]), *failure);
                     if (std::exchange(last_failure_, reason) != reason && !has_been_ready_) {
                       log::debug("not ready: {}", reason);
                     }
                   }
                   if (failure || index + 1 == plan_.checks.size()) {
                     conclude_round(!failure);
                   } else {
                     probe(index + 1);
                   }
                 });
}

void Monitor::conclude_round(bool passed) {
  probe_.reset();
  if (passed || has_been_ready_) {
    std::ranges::for_each(requesters_, [](std::optional<Errand>& requester) { requester.reset(); });
  }
  if (passed) {
    failures_in_a_row_ = 0;
    if (!std::exchange(has_been_ready_, true)) {
      listener_.on_ready();
    }
  } else if (has_been_ready_) {
    ++failures_in_a_row_;
    log::write(log::Level::warn, fmt::format("health check failed ({} of {}): {}", failures_in_a_row_,
                                             plan_.failures, last_failure_));
    if (failures_in_a_row_ >= plan_.failures) {
      const auto on_unhealthy = std::move(listener_.on_unhealthy);
      on_unhealthy(std::string(last_failure_));
      return;
    }
  }
  pause_.emplace(loop_, has_been_ready_ ? plan_.period : pause_while_starting, [this] { probe(0); });
}

}  // namespace ranchshim::shim
