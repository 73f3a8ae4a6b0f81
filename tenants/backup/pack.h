// Writes a data directory as a backup.
#pragma once

#include <functional>
#include <map>

#include "sys/directory.h"
#include "tenants/backup/manifest.h"
#include "tenants/backup/tar.h"
#include "tenants/backup/walk.h"

namespace ranchshim::tenants {

// The bytes of content that a backup of `root` goes through.
std::uint64_t measure_backup(const sys::Dir& root, const DatastoreCopy* live = nullptr);

class Packer {
 public:
  // Told how many of those bytes are done.
  using Listener = std::function<void(std::uint64_t)>;

  // `name` is for errors.
  Packer(int fd, std::string name, const Label& label, Listener listener);

  // With no `live` copy, a file that changes meanwhile is an error. With one, the datastore comes from that,
  // and every other file is taken as it is found.
  void add_tree(const sys::Dir& root, const DatastoreCopy* live = nullptr);
  // Until then no reader takes the output for a backup.
  void seal();

  [[nodiscard]] std::uint64_t bytes_done() const { return bytes_done_; }
  // Those that were written to while they were read, by their paths in the archive.
  [[nodiscard]] const std::vector<std::string>& torn_files() const { return torn_files_; }

 private:
  struct Linked {
    std::string path;
    nlink_t names_to_come = 0;
  };

  void add(const FoundFile& found);
  std::string earlier_name(const std::string& path, const struct stat& status);
  std::string add_content(const FoundFile& found, const Entry& entry);
  void add_text(std::string_view path, std::string_view text);
  void add_list();

  TarWriter tar_;
  Manifest manifest_;
  Listener listener_;
  // With the time, since a running tenant's inode may pass to another file.
  std::map<std::tuple<dev_t, ino_t, time_t, long>, Linked> linked_;
  bool is_live_ = false;
  std::vector<std::string> torn_files_;
  std::string buffer_;
  std::uint64_t bytes_done_ = 0;
};

}  // namespace ranchshim::tenants
