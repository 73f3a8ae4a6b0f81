// A tenant's resources.disk: one project over its data, its private directories and its scratch space. The
// rest of .ranchshim lies outside it, so a tenant that is full leaves its launcher room for its records.
#pragma once

#include <optional>

#include "sys/directory.h"
#include "sys/project_quota.h"

namespace ranchshim::tenants {

// Refuses where the quota could not be set, or would not hold. The directory need not exist yet.
void require_enforceable_quota(const sys::Path& data_dir, bool has_user_namespace);

// Nothing unless all of the tenant's files are in a project of ranchshim's.
std::optional<sys::ProjectId> find_project(const sys::Dir& root);

// Sets the limit, or lifts an earlier one. The first time it goes through every file, which can take long,
// and for which the tenant must not run.
void apply_disk_quota(const sys::Dir& root, std::optional<sys::Bytes> limit);

// For a directory whose contents are about to be replaced or deleted. The next start makes the project anew.
void release_disk_quota(const sys::Dir& root);

// A full tenant needs a little room for its overlay and its mount points. The caller then sets the limit
// again.
void leave_room_to_start(const sys::Dir& root, std::optional<sys::Bytes> limit);

}  // namespace ranchshim::tenants
