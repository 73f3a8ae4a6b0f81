// The time of a tenant's last backup that succeeded, kept with its data.
#pragma once

#include <ctime>
#include <optional>

#include "sys/path.h"

namespace ranchshim::tenants {

// Nothing where there has been none, or the note is out of the caller's reach.
std::optional<std::time_t> peek_last_backup(const sys::Path& data_dir);
void save_last_backup(const sys::Path& data_dir, std::time_t time);

}  // namespace ranchshim::tenants
