// Deletes a stopped tenant, for `remove` and for a `create` that has failed.
#pragma once

#include <span>
#include "tenants/state/data_dir.h"
#include "tenants/state/status.h"

namespace ranchshim::shim {

// The entries that are not the tenant's. Where it was given a directory with other files in it, later files
// may be their owner's too.
std::vector<std::string> entries_to_keep(const tenants::DataDir& data_dir);

// With whatever a killed launcher has left of it, and the node's notes on it.
void delete_tenant(const tenants::Status& tenant, tenants::DataDir data_dir, bool keep_directory,
                   std::span<const std::string> also_kept = {});

}  // namespace ranchshim::shim
