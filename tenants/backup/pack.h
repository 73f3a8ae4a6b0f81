// Writes a data directory as a backup. The caller sees to it that nothing changes meanwhile.
#pragma once

#include <functional>
#include <map>

#include "sys/directory.h"
#include "tenants/backup/manifest.h"
#include "tenants/backup/tar.h"

namespace ranchshim::tenants {

// The bytes of content that a backup of `root` goes through.
std::uint64_t measure_backup(const sys::Dir& root);

class Packer {
 public:
  // Told how many of those bytes are done.
  using Listener = std::function<void(std::uint64_t)>;

  // `name` is for errors.
  Packer(int fd, std::string name, const Label& label, Listener listener);

  void add_tree(const sys::Dir& root);
  // Until then no reader takes the output for a backup.
  void seal();

  [[nodiscard]] std::uint64_t bytes_done() const { return bytes_done_; }

 private:
  struct Linked {
    std::string path;
    nlink_t names_to_come = 0;
  };

  void add(const sys::Dir& dir, const std::string& name, const sys::Path& relative,
           const struct stat& status);
  std::string earlier_name(const std::string& path, const struct stat& status);
  std::string add_file(const sys::Dir& dir, const std::string& name, const Entry& entry);
  void add_text(std::string_view path, std::string_view text);
  void add_list();

  TarWriter tar_;
  Manifest manifest_;
  Listener listener_;
  std::map<std::pair<dev_t, ino_t>, Linked> linked_;
  std::string buffer_;
  std::uint64_t bytes_done_ = 0;
};

}  // namespace ranchshim::tenants
