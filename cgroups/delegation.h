// Handing a cgroup to an unprivileged user, and limiting the devices that its processes may open.
#pragma once

#include <sys/types.h>

#include <optional>
#include <span>

#include "cgroups/claim.h"

namespace ranchshim::cgroups {

struct CharacterDevice {
  unsigned major = 0;
  std::optional<unsigned> minor;  // nothing: all of them
};

// The user and group `owner` may then make cgroups beneath the root of the tenant's namespace, and move
// processes among them. The limits above it stay out of reach.
void give_root_to(const Claim& claim, uid_t owner);

// Before the root has children. Undoing it takes a capability in the host's user namespace.
void allow_only(std::span<const Claim> claims, std::span<const CharacterDevice> devices);

}  // namespace ranchshim::cgroups
