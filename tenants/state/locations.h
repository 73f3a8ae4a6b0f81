// A host's notes of the tenants whose data does not simply lie in /var/lib/ranchshim/NAME. They outlast a
// reboot, so a volume that is missing does not pass for a new tenant's.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sys/path.h"

namespace ranchshim::tenants {

// Nothing where there is no note, or it is out of the caller's reach.
std::optional<sys::Path> noted_location(const std::string& name);
std::vector<std::string> names_with_location();

// Durable on return. An unchanged note is not written again.
void note_location(const std::string& name, const sys::Path& data_dir);
void forget_location(const std::string& name);

}  // namespace ranchshim::tenants
