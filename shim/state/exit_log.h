// A tenant's last exits, kept with its data so that the next container can say why the last one died.
#pragma once

#include <optional>

#include "shim/state/status.h"
#include "sys/directory.h"

namespace ranchshim::shim {

// A full or read-only volume costs only the entry: none of these throws.
class ExitLog {
 public:
  // `own` is the data directory's .ranchshim, locked. A run that was begun and never ended is entered now.
  explicit ExitLog(const sys::Dir& own);

  [[nodiscard]] std::optional<Exit> last() const;
  void begin_run() const;
  void end_run(const Exit& exit);

 private:
  const sys::Dir& own_;
  std::vector<Exit> exits_;
};

// For a tenant that has no launcher.
std::optional<Exit> last_recorded_exit(const sys::Path& data_dir);

// Kubernetes shows this file's text as the reason for a container's end. Elsewhere it does not exist.
void write_termination_log(const Exit& exit);

}  // namespace ranchshim::shim
