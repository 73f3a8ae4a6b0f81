// The routed pair of links between the node and a tenant, with the addresses and routes at both ends.
#pragma once

#include <optional>
#include <string>

#include "netns/claims/claims.h"
#include "netns/kernel/namespace.h"
#include "netns/kernel/routing.h"

namespace ranchshim::netns {

class Veth {
 public:
  // With no `mtu`, that of the node's default route. `node` must outlive this object.
  Veth(const Routing& node, const Namespace& tenant, const Claims& claims, std::optional<std::uint32_t> mtu);
  Veth(const Veth&) = delete;
  Veth& operator=(const Veth&) = delete;
  ~Veth() { remove(); }

  // No packet passes after this. The destructor then gives the link a moment to go with its namespace.
  void cut() noexcept;
  // Nothing if the tenant has deleted its end.
  [[nodiscard]] std::optional<Link> node_end() const { return node_.find_link(name_); }

 private:
  void configure(const Namespace& tenant, const Claims& claims) const;
  void remove() const noexcept;

  const Routing& node_;
  std::string name_;
  bool is_cut_ = false;
};

}  // namespace ranchshim::netns
