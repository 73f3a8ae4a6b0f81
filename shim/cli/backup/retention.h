// A directory of backups, in which each is named NAME-TIME.tar.zst.
#pragma once

#include <string>

#include "sys/path.h"

namespace ranchshim::shim {

// For a backup that begins now. No file has that name yet.
sys::Path next_backup_path(const sys::Path& directory, const std::string& tenant);

// Deletes the tenant's oldest backups there, and no other file, until `count` are left. `newest` stays,
// whatever the clock says of it.
void keep_latest_backups(const sys::Path& newest, const std::string& tenant, unsigned count);

// The next backup has another name, so nothing else would.
void remove_abandoned_drafts(const sys::Path& directory, const std::string& tenant);

}  // namespace ranchshim::shim
