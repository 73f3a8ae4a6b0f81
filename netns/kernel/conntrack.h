// The kernel's table of IPv4 connections. A flow keeps the translation that its first packet got, whatever
// becomes of the rules.
#pragma once

#include <functional>
#include <optional>

#include "netns/address.h"
#include "netns/kernel/netfilter.h"

namespace ranchshim::netns {

struct TrackedFlow {
  std::optional<Protocol> protocol;  // none: neither TCP nor UDP
  Address client;
  // Where the client sent its packets, and where they end up.
  Address destination;
  Port destination_port = 0;
  Address server;
  Port server_port = 0;
  bool answered = false;
};

// False where this namespace surely has none.
bool has_tracked_flows();
// Unless this namespace has no flow at all, it walks the whole machine's table, which takes milliseconds.
void forget_flows(const NetfilterSocket& netfilter, const std::function<bool(const TrackedFlow&)>& is_stale);
void forget_flows_of(const NetfilterSocket& netfilter, Address address);

}  // namespace ranchshim::netns
