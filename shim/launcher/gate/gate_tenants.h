// The running tenants of a node, as launchers in different containers learn of them: each keeps a locked file
// `tenant-ID` in the gate's directory. A release that knows only the queue passes these files over.
#pragma once

#include <string>
#include <vector>

#include "cgroups/load.h"
#include "sys/files.h"
#include "sys/lock.h"

namespace ranchshim::shim {

struct GateTenant {
  std::string name{};
  bool is_ready = false;
  sys::Bytes yet_to_take{};  // of its need
  // The memory cgroups that its launcher is in, as far up as it sees. Empty where that is not known.
  std::vector<cgroups::CgroupId> cgroups{};

  [[nodiscard]] bool may_be_under(cgroups::CgroupId cgroup) const;
};

class GateEntry {
 public:
  // Under the gate's lock, so that the next in line counts this tenant.
  GateEntry(const sys::Path& gate, const GateTenant& tenant);
  GateEntry(const GateEntry&) = delete;
  GateEntry& operator=(const GateEntry&) = delete;
  // Also removes the files of launchers that were killed.
  ~GateEntry();

  void publish(const GateTenant& tenant) const;
  [[nodiscard]] bool is_in_place() const { return sys::stat_path(dir_.path() / name_).has_value(); }
  [[nodiscard]] const std::string& file_name() const { return name_; }

 private:
  sys::Dir dir_;
  std::string name_;
  std::optional<sys::FileLock> lock_;
  sys::Fd file_;
};

// All but the entry `skipped`, which may be null.
std::vector<GateTenant> read_gate_tenants(const sys::Path& gate, const GateEntry* skipped);

}  // namespace ranchshim::shim
