// One run's network: the tenant's link and routes, its rules, and the relays.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "netns/address.h"
#include "netns/claims/claims.h"
#include "netns/settings.h"
#include "sys/error.h"
#include "sys/events.h"
#include "sys/fd.h"

namespace ranchshim::netns {

class Network {
 public:
  // `tenant_namespace` is a fresh network namespace. `loop` and `claims` must outlive this object, and the
  // relays work only while `loop` runs. The process ignores SIGPIPE from here on.
  Network(sys::Loop& loop, const Claims& claims, const NetworkSettings& settings, sys::Fd tenant_namespace);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  // Leaves no link, rule or socket, and starts the claims' flow_cleanup(). The next run's workload must wait
  // for that.
  ~Network();

  // Clients that were sending to the tenant's ports before it came then find it. It can take 10 ms and more,
  // and meanwhile holds up every unmount on the node, so it is for after the workload's start. A child
  // process does the work, and a failure is a warning. `on_done` may be called at once.
  void forget_stale_flows(const sys::Callback& on_done) const;
  // New queries and connections go to these. Open ones finish with the resolvers that they began with.
  void set_resolvers(const std::vector<IpAddress>& resolvers) const;
  // The connections that are open now do not count against the new limit.
  void set_max_connections(std::optional<std::uint32_t> most) const;

  // A socket inside the tenant. It is close-on-exec; `type` may add SOCK_NONBLOCK.
  [[nodiscard]] sys::Fd open_socket(int domain, int type) const;
  [[nodiscard]] Traffic traffic() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace ranchshim::netns
