// Where a process's cgroups are, worked out from the text of /proc/PID/cgroup and the mount table.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sys/mountinfo.h"
#include "sys/path.h"

namespace ranchshim::cgroups {

enum class Mode { v1, hybrid, v2 };

std::string to_string(Mode mode);

struct Hierarchy {
  bool unified = false;                    // cgroup2
  std::vector<std::string> controllers{};  // on v1 also "name=systemd" and the like
  sys::Path top{};                         // the mount point: the highest cgroup that we can see
  sys::Path dir{};                         // our own cgroup, at or beneath `top`
  bool read_only = false;
  std::string super_options{};

  // "io" and "blkio" are the same controller.
  [[nodiscard]] bool has(std::string_view controller) const;
  [[nodiscard]] bool has_option(std::string_view option) const;
  // `dir` and each cgroup above it, as far as `top`.
  [[nodiscard]] std::vector<sys::Path> lineage() const;
};

struct Layout {
  Mode mode = Mode::v2;
  std::vector<Hierarchy> hierarchies;
};

// A hierarchy is left out where no mount shows the process's cgroup; it is an error if all are.
// The controllers of cgroup2 are in neither text, and stay empty.
Layout locate(std::string_view proc_cgroup, const sys::MountTable& mounts);

}  // namespace ranchshim::cgroups
