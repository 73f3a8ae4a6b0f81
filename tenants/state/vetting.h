// Reasons to refuse a data directory that its own lock cannot show. Nothing here changes anything.
#pragma once

#include "sys/directory.h"
#include "tenants/state/identity.h"

namespace ranchshim::tenants {

bool holds_a_tenant(const sys::Path& dir);

// Refuses a directory inside another tenant's, or one that holds other tenants'.
void require_not_nested(const sys::Path& data_dir, bool is_clusters_volume);

// Looks through the whole tree, so it is for a directory that is about to be replaced.
void require_no_tenant_beneath(const sys::Path& data_dir);

// `other` is the data directory of a tenant that is known from elsewhere.
void require_not_around(const sys::Path& data_dir, const sys::Path& other);

}  // namespace ranchshim::tenants
