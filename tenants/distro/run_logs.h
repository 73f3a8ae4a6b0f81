// What one run adds to the log files in its data directory, however they are rotated meanwhile.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sys/directory.h"

namespace ranchshim::tenants {

struct LogExcerpt {
  sys::Path file;    // relative to the data directory
  std::string text;  // its end, up to a few MiB
};

class RunLogs {
 public:
  // Notes where the files end now. `files` are as the tenant sees them; those outside its /var/lib/rancher
  // are left out.
  RunLogs(const sys::Dir& data_dir, std::span<const sys::Path> files);

  // Rotated parts follow the file that replaced them. A file that cannot be read, a symlink say, is left out.
  [[nodiscard]] std::vector<LogExcerpt> read() const;

 private:
  // The file as it was before the run. Holding it open keeps its end readable after it is compressed or
  // deleted, and its inode from passing to another file.
  struct Mark {
    sys::Fd file;
    struct stat status;
    std::string last_bytes;
  };

  struct Log {
    sys::Path file;
    std::optional<Mark> mark;
    std::vector<std::string> older_parts;  // rotated before the run
  };

  static std::string added_since(const Mark& mark);
  void read_log(const Log& log, std::vector<LogExcerpt>& excerpts) const;

  const sys::Dir& data_dir_;
  std::vector<Log> logs_;
};

}  // namespace ranchshim::tenants
