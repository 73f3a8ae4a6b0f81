// Tenants that cannot run side by side on one node, and a tenant that is in its own way.
#pragma once

#include <span>
#include <vector>

#include "tenants/spec/dry_run.h"

namespace ranchshim::tenants {

struct FileError {
  sys::Path file;  // empty where it is about all of them
  sys::Error error;
};

// At most one error for each key of each tenant. It names the first tenant that the key clashes with, and
// goes to the later one's file.
std::vector<FileError> find_conflicts(std::span<const DryRun> plans);

// Refuses a health.listen on one of the tenant's own ports. A range that is yet to be picked will avoid it.
void require_free_health_port(const Config& config, const netns::ClaimRequest& claims);

}  // namespace ranchshim::tenants
