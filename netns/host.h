// The network namespace that the launcher stands in.
#pragma once

namespace ranchshim::netns {

// Whether it is the kernel's initial one. Needs no privilege.
bool on_host_network();

// Turns IPv4 forwarding on. On the host network it changes nothing, and throws if forwarding is off.
void require_forwarding();

}  // namespace ranchshim::netns
