// Replaces a data directory's contents by a restored tree, so that a kill at any point loses nothing. It
// all happens inside the directory, which may be a mount point. The caller holds the directory's lock.
#pragma once

#include "sys/directory.h"

namespace ranchshim::tenants {

// Whether there is anything to lose: a record, or any file of a tenant's.
bool holds_data(const sys::Dir& root);

// An empty folder in which to build the new tree, in place of any earlier attempt's.
sys::Dir begin_restore(const sys::Dir& root);
// Makes the new tree durable and marks it as whole. From then on the only way is forward.
void commit_restore(const sys::Dir& root);
// Whether a committed tree is yet to be all in place.
bool is_swapping(const sys::Dir& root);
// Puts a committed tree in place, if there is one, and deletes whatever else a restore has left.
void settle_restore(const sys::Dir& root);

}  // namespace ranchshim::tenants
