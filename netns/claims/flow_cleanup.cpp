#include "netns/claims/flow_cleanup.h"

#include "netns/kernel/conntrack.h"

namespace ranchshim::netns {

void FlowCleanup::start(Address address) noexcept {
  try {
    if (has_tracked_flows()) {
      worker_.emplace([address](const NetfilterSocket& netfilter) { forget_flows_of(netfilter, address); });
    }
  } catch (const std::exception&) {
    // They time out, and the next holder of the ports removes those in its way.
  }
}

void FlowCleanup::wait() const noexcept {
  if (worker_) {
    worker_->wait();
  }
}

}  // namespace ranchshim::netns
