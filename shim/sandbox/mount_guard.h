// Keeps a tenant's mounts in place, from its init. When the node deletes or replaces a file or directory, the
// kernel detaches whatever other namespaces have mounted on it, and the tenant then sees the node's.
#pragma once

#include <vector>

#include "shim/runtime/messages.h"
#include "sys/mountinfo.h"
#include "tenants/spec/run_spec.h"

namespace ranchshim::shim {

class MountGuard {
 public:
  // Before the workload starts.
  explicit MountGuard(const tenants::RunSpec& spec);

  // After the spec's generated files have changed.
  void guard_files(const tenants::RunSpec& spec);

  // poll() gives POLLPRI after any change of the mount table.
  [[nodiscard]] int fd() const { return table_.get(); }
  // Mends what it can, and says what it has found since the last call.
  std::vector<message::Trouble> check();

 private:
  struct GuardedMount {
    sys::MountEntry entry;
    bool is_directory = true;
    bool is_hidden = false;
  };

  struct GuardedFile {
    const tenants::GeneratedFile* file;
    bool is_missing = false;
  };

  [[nodiscard]] sys::MountTable read_table() const;
  void check_mounts(const sys::MountTable& table, std::vector<message::Trouble>& found);
  void check_files(const sys::MountTable& table, std::vector<message::Trouble>& found);

  sys::Fd table_;
  std::vector<GuardedMount> mounts_;
  std::vector<GuardedFile> files_;
};

}  // namespace ranchshim::shim
