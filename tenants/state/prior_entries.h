// The record of what a directory held before it became a tenant's, which `remove` must leave alone.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sys/directory.h"

namespace ranchshim::tenants {

inline constexpr const char* prior_entries_file = "prior-entries";

// `state_dir` is the data directory's .ranchshim, locked.
void save_prior_entries(const sys::Dir& state_dir, const std::vector<std::string>& names);
// Nothing where the whole directory is the tenant's.
std::optional<std::vector<std::string>> read_prior_entries(const sys::Dir& state_dir);

}  // namespace ranchshim::tenants
