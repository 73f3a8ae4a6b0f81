// One run's network: the tenant's link and routes, its rules, and the relays.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "netns/address.h"
#include "netns/claims.h"
#include "sys/error.h"
#include "sys/fd.h"

namespace boost::asio {
class io_context;
}

namespace ranchshim::netns {

inline constexpr std::uint32_t min_mtu = 576;
inline constexpr std::uint32_t max_mtu = 65535;

struct Settings {
  std::optional<std::uint32_t> mtu{};  // none: the uplink's
  std::vector<IpAddress> resolvers{};  // empty: every lookup fails at once
  std::vector<Port> allow_node_ports{};
  std::vector<Subnet> deny{};
  // The tenant's cluster and service ranges. Clients from there are source-translated, or the replies
  // would stay inside.
  std::vector<Subnet> inner_subnets{};
  // Whether the filter must hold even while a killed launcher's tenant dies. That takes one more process.
  bool guards_link = false;
  // Told of trouble that does not end the run, once for each kind.
  std::function<void(const sys::Error&)> warn{};
};

// Bytes to and from the tenant in this run, over its link and through the relays.
struct Traffic {
  std::uint64_t bytes_in = 0;
  std::uint64_t bytes_out = 0;
};

class Network {
 public:
  // `tenant_namespace` is a fresh network namespace. `io` and `claims` must outlive this object, and the
  // relays work only while `io` runs. The process ignores SIGPIPE from here on.
  Network(boost::asio::io_context& io, const Claims& claims, const Settings& settings,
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
