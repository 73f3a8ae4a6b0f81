// Finds rules that hand a tenant's outbound TCP to a local proxy. A mesh's sidecar takes all that enters its
// pod, and the tenant's connections enter it too, by the tenant's link. The rules are only read.
#pragma once

#include <optional>
#include <string>

#include "netns/address.h"

namespace ranchshim::shim::doctor {

// A chain on the prerouting hook.
struct Interceptor {
  std::string family;  // "ip" or "inet"; empty for iptables-legacy
  std::string table;
  std::string chain;
  bool sees_replies = false;  // a nat chain sees only the first packet of a connection
};

// Each follows a connection from `tenant` to port 443 of a distant host, as far as a REDIRECT or TPROXY. A
// rule that asks about more than its link, addresses, protocol and ports is taken not to match.
std::optional<Interceptor> find_legacy_interceptor(netns::Address tenant);
// It makes the kernel load nf_tables.
std::optional<Interceptor> find_nftables_interceptor(netns::Address tenant);

}  // namespace ranchshim::shim::doctor
