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
#include "sys/fd.h"

namespace boost::asio {
class io_context;
}

namespace ranchshim::netns {

class Network {
 public:
  // `tenant_namespace` is a fresh network namespace. `io` and `claims` must outlive this object, and the
  // relays work only while `io` runs. The process ignores SIGPIPE from here on.
  Network(boost::asio::io_context& io, const Claims& claims, const NetworkSettings& settings,
          sys::Fd tenant_namespace);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  // Leaves no link, rule or socket. The handlers that it cancels are harmless whether `io` runs again or not.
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
