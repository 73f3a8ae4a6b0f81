// Reasons to refuse a data directory that its own lock cannot show. Nothing here changes anything.
#pragma once

#include "sys/directory.h"
#include "tenants/state/identity.h"

namespace ranchshim::tenants {

bool holds_a_tenant(const sys::Path& dir);

// Refuses a directory inside another tenant's, or one that holds other tenants'.
void require_not_nested(const sys::Path& data_dir, const Profile& next = {});

// Looks through the whole tree, so it is for a directory that is about to be replaced.
void require_no_tenant_beneath(const sys::Path& data_dir);

// `other` is the data directory of a tenant that is known from elsewhere.
void require_not_around(const sys::Path& data_dir, const sys::Path& other);

// Refuses where the cluster's data is not in the directory but behind a symlink or in storage.mounts: a
// backup would lack it.
void require_datastore_inside(const sys::Dir& data_dir, const Identity& identity);

// Refuses a directory whose databases a process has locked: an instance that runs without ranchshim,
// or the last run's, which gets a moment to finish dying. `next` may put them where no record says yet.
void require_no_foreign_user(const sys::Path& data_dir, const Profile& next = {});

}  // namespace ranchshim::tenants
