// A tenant's last exits, kept with its data so that the next container can say why the last one died.
#pragma once

#include <optional>

#include "sys/directory.h"
#include "tenants/state/status.h"

namespace ranchshim::tenants {

// A full or read-only volume costs only the entry: none of these throws.
class ExitLog {
 public:
  // `state_dir` is the data directory's .ranchshim, locked. A run that was begun and never ended is entered
  // now.
  explicit ExitLog(const sys::Dir& state_dir);

  [[nodiscard]] std::optional<Exit> last() const;
  void begin_run() const;
  // Returns why the exit could not be written.
  [[nodiscard]] std::optional<sys::Error> end_run(const Exit& exit);

 private:
  const sys::Dir& state_dir_;
  std::vector<Exit> exits_;
};

// For a tenant that has no launcher.
std::optional<Exit> last_recorded_exit(const sys::Path& data_dir);

// Kubernetes shows this file's text as the reason for a container's end. Elsewhere it does not exist.
void write_termination_log(const Exit& exit);

}  // namespace ranchshim::tenants
