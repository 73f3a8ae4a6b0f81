// The memory that a tenant last needed, kept with its data so that it moves with it.
#pragma once

#include <optional>

#include "sys/directory.h"
#include "sys/units.h"

namespace ranchshim::tenants {

// Nothing where it is missing, damaged or out of the caller's reach.
std::optional<sys::Bytes> peek_working_set(const sys::Path& data_dir);
// `state_dir` is the data directory's .ranchshim, locked.
void save_working_set(const sys::Dir& state_dir, sys::Bytes working_set);

}  // namespace ranchshim::tenants
