// The routed pair of links between the node and a tenant, with the addresses and routes at both ends.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "netns/claims/claims.h"
#include "netns/kernel/namespace.h"
#include "netns/kernel/routing.h"
#include "netns/kernel/routing_monitor.h"
#include "netns/settings.h"

namespace ranchshim::netns {

// What was wrong and has been repaired, each as a clause for the log.
using Findings = std::vector<std::string>;

class Veth {
 public:
  // With no `mtu`, that of the node's default route. `node` and `claims` must outlive this object, and
  // `tenant` must last until cut().
  Veth(const Routing& node, const Namespace& tenant, const Claims& claims, std::optional<std::uint32_t> mtu);
  Veth(const Veth&) = delete;
  Veth& operator=(const Veth&) = delete;
  ~Veth() { remove(); }

  // Puts back whatever another program has changed, but for forwarding. Not after cut().
  void repair(Findings& found);
  void restore_forwarding(Findings& found) const;
  // The changes that may call for a repair.
  [[nodiscard]] RoutingInterest interest_on_node() const;
  [[nodiscard]] RoutingInterest interest_in_tenant() const;

  // No packet passes after this. The destructor then gives the link a moment to go with its namespace.
  void cut() noexcept;
  // It never falls, even where the link has been replaced.
  [[nodiscard]] Traffic traffic();

 private:
  void add_pair();
  void configure();
  void replace_pair(const std::optional<Link>& outer, const std::optional<Link>& inner);
  void repair_node_end(const Link& outer, const Link& inner, Findings& found) const;
  void repair_tenant_end(const Link& outer, const Link& inner, Findings& found) const;
  void repair_loopback(Findings& found) const;
  [[nodiscard]] std::optional<Link> node_end() const;
  void remove() const noexcept;

  const Routing& node_;
  const Namespace& tenant_;
  const Claims& claims_;
  std::string name_;
  std::uint32_t mtu_;
  std::optional<Routing> inside_;  // it keeps the tenant's namespace alive
  // The two ends go by their indexes, which outlast a change of name. Zero while unknown.
  int outer_ = 0;
  int inner_ = 0;
  Traffic of_earlier_links_;
  Traffic last_traffic_;
  bool is_cut_ = false;
};

}  // namespace ranchshim::netns
