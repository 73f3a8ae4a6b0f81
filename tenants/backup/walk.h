// Goes through what a backup holds of a data directory, each folder before its contents.
#pragma once

#include <functional>

#include "sys/error.h"
#include "tenants/backup/datastore_copy.h"

namespace ranchshim::tenants {

struct FoundFile {
  sys::Path relative;
  sys::Path path;  // for errors
  struct stat status {};
  sys::Fd content{};  // of a regular file
  bool is_copy = false;
  std::string symlink{};
  sys::Xattrs xattrs{};
};

sys::Error changed_during_backup(const sys::Path& path);

// With a `live` copy, the datastore's files come from that, and a file that vanishes is passed over.
void walk_backup(const sys::Dir& root, const DatastoreCopy* live,
                 const std::function<void(const FoundFile&)>& visit);

}  // namespace ranchshim::tenants
