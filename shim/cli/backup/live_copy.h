// Copies the datastore of a running tenant as it was at one moment, with a short pause of the tenant.
#pragma once

#include "tenants/backup/datastore_copy.h"
#include "tenants/state/status.h"

namespace ranchshim::shim {

// `root` is the tenant's data directory, and must outlive the copy.
tenants::DatastoreCopy copy_live_datastore(const tenants::Status& tenant, const tenants::Identity& identity,
                                           const sys::Dir& root);

}  // namespace ranchshim::shim
