// The network namespace that the launcher stands in.
#pragma once

#include <optional>
#include <string>

#include "netns/address.h"

namespace ranchshim::netns {

// Whether it is the kernel's initial one. Needs no privilege.
bool on_host_network();

// The source address of the default route, if there is one. Needs no privilege.
std::optional<Address> uplink_address();

// IPv4 forwarding of what arrives on `link`. With no link, the global setting, a change to which sets every
// link's.
bool is_forwarding(const std::string& link = {});
void turn_forwarding_on(const std::string& link = {});
// Turns it on, and says whether it was off. On the host network it changes nothing, and throws if it is off.
bool require_forwarding(const std::string& link = {});

}  // namespace ranchshim::netns
