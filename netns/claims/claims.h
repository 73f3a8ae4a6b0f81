// A tenant's hold on its address and ports. Each claim is a bound socket, so launchers that share a network
// namespace need share nothing else, and a launcher's death frees them all.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "netns/address.h"
#include "netns/allocation.h"
#include "netns/claims/flow_cleanup.h"
#include "netns/claims/held_port.h"
#include "sys/fd.h"

namespace ranchshim::netns {

struct ClaimRequest {
  // What a tenant beside us has recorded. It may be stopped. New picks avoid it.
  struct Neighbour {
    std::optional<Address> address;
    std::optional<PortRange> range;
    std::vector<Port> ports;
  };

  std::string tenant;
  Subnet pool = default_pool;
  std::optional<Address> address{};  // exact; none: pick one from the pool
  std::optional<PortRange> range{};  // exact
  bool auto_range = false;           // pick one where `range` is empty
  std::vector<Publication> publications{};
  std::vector<Neighbour> neighbours{};
  // For a range that is picked: those to try first, in order, and ports to take only when all else is taken.
  std::vector<PortRange> preferred_ranges{};
  std::vector<PortRange> last_resort{};

  [[nodiscard]] bool picks() const { return !address || (auto_range && !range); }
};

// Held for the launcher's whole life. While no Network serves them, the ports refuse connections.
class Claims {
 public:
  // Throws, naming the holder, where something exact is taken. Waits a bounded time for a launcher that has
  // just been killed to let go, and sweeps what that left.
  explicit Claims(const ClaimRequest& request);

  [[nodiscard]] const std::string& tenant() const noexcept { return tenant_; }
  [[nodiscard]] Address address() const noexcept { return address_; }
  [[nodiscard]] std::optional<PortRange> range() const noexcept { return range_; }
  // Each has its host_port.
  [[nodiscard]] const std::vector<Publication>& publications() const noexcept { return publications_; }
  [[nodiscard]] const std::vector<HeldPort>& ports() const noexcept { return ports_; }
  [[nodiscard]] std::size_t descriptor_count() const noexcept { return labels_.size() + 1 + ports_.size(); }
  // It outlasts the run that it follows, and the claims are not given up before it is over.
  [[nodiscard]] FlowCleanup& flow_cleanup() const noexcept { return *flow_cleanup_; }

 private:
  class Taker;

  std::string tenant_;
  Address address_;
  std::optional<PortRange> range_;
  std::vector<Publication> publications_;
  std::vector<sys::Fd> labels_;  // declared before the claims, so that they outlast them
  sys::Fd address_claim_;
  std::vector<HeldPort> ports_;
  std::unique_ptr<FlowCleanup> flow_cleanup_ = std::make_unique<FlowCleanup>();
};

// Removes the link, rules and tracked connections that a dead launcher left for this address. Does nothing
// while a live one holds it.
void sweep(Address address);

}  // namespace ranchshim::netns
