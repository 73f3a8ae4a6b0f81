// Makes a backup's entries in an empty folder. An entry can only be new, and only in a folder that this
// builder made and still has open, so no archive can reach outside, whatever links it holds.
#pragma once

#include <functional>
#include <vector>

#include "sys/directory.h"
#include "tenants/backup/entry.h"

namespace ranchshim::tenants {

class TreeBuilder {
 public:
  // `top` becomes the entry that stands for the data directory itself.
  TreeBuilder(const sys::Dir& top, Entry top_entry);

  // `fill` writes a regular file's content.
  void add(const Entry& entry, const std::function<void(int fd)>& fill);
  void finish();

 private:
  struct Folder {
    sys::Dir dir;
    Entry entry;
  };

  const sys::Dir& parent_of(const Entry& entry);
  void close_folder();
  void make_hard_link(const sys::Dir& parent, const std::string& name, const Entry& entry) const;

  std::vector<Folder> open_;  // from the top down
};

}  // namespace ranchshim::tenants
