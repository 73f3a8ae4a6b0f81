// Reads a backup, and checks it against its manifest. A fault of the archive is a BadArchive.
#pragma once

#include <functional>

#include "sys/directory.h"
#include "tenants/backup/manifest.h"
#include "tenants/backup/tar.h"

namespace ranchshim::tenants {

class Unpacker {
 public:
  // Told how many bytes of the archive have been read.
  using Listener = std::function<void(std::uint64_t)>;

  // Reads as far as the label. `name` is for errors.
  Unpacker(int fd, std::string name);

  [[nodiscard]] const Label& label() const { return label_; }
  // Fills an empty folder. If it returns, the folder holds exactly what was backed up.
  void unpack(const sys::Dir& into, const Listener& listener);

 private:
  Entry next_entry();
  std::string read_text(const Entry& entry);
  std::string read_label();
  std::string copy_content(const Entry& entry, int fd, const Listener& listener);

  TarReader tar_;
  std::string label_text_;
  Label label_;
};

}  // namespace ranchshim::tenants
