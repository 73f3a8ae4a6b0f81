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
  // Leaves no link, rule or socket.
  ~Network();

  // Clients that were sending to the tenant's ports before it came then find it. It can take 10 ms and more,
  // and meanwhile holds up every unmount on the node, so it is for after the launch.
  void forget_stale_flows() const;
  // A socket inside the tenant. It is close-on-exec; `type` may add SOCK_NONBLOCK.
  [[nodiscard]] sys::Fd open_socket(int domain, int type) const;
  [[nodiscard]] Traffic traffic() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace ranchshim::netns
