// A copy of the datastore's files as they were at one moment. It is made while the tenant runs, and brought
// up to date while the tenant is frozen. The files are compared as bytes, and never parsed.
#pragma once

#include <sys/stat.h>
#include <map>
#include <set>

#include "sys/directory.h"
#include "sys/xattrs.h"

namespace ranchshim::tenants {

class DatastoreCopy {
 public:
  struct File {
    sys::Fd content;  // it has no name, so it goes with this process
    struct stat status {};
    sys::Xattrs xattrs{};
    bool had_settled = false;  // so any later write shows in its times
  };

  explicit DatastoreCopy(const sys::Dir& root) : root_(root) {}

  // Copies what has changed since the last call. `places` are files and folders, relative to the root.
  void catch_up(std::set<sys::Path> places);

  [[nodiscard]] bool covers(const sys::Path& relative) const;
  // The regular files of those places.
  [[nodiscard]] const std::map<sys::Path, File>& files() const { return files_; }

 private:
  void gather(const sys::Path& relative, std::size_t depth, std::map<sys::Path, File>& found);

  const sys::Dir& root_;
  std::set<sys::Path> places_;
  std::map<sys::Path, File> files_;
};

}  // namespace ranchshim::tenants
