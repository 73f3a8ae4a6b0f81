// The network namespace that the launcher stands in.
#pragma once

#include <optional>

#include "netns/address.h"

namespace ranchshim::netns {

// Whether it is the kernel's initial one. Needs no privilege.
bool on_host_network();

// The source address of the default route, if there is one. Needs no privilege.
std::optional<Address> uplink_address();

// Turns IPv4 forwarding on. On the host network it changes nothing, and throws if forwarding is off.
void require_forwarding();

}  // namespace ranchshim::netns
