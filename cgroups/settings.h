// Limits turned into the files and values of cgroup v1 or v2.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cgroups/hierarchy.h"
#include "cgroups/limits.h"
#include "sys/directory.h"
#include "sys/error.h"

namespace ranchshim::cgroups {

struct Assignment {
  std::string file;
  std::string value;
};

struct Setting {
  std::string_view key;  // of the tenant file, for errors
  std::string_view controller;
  // Each of these that the kernel has is written. It must have one.
  std::vector<Assignment> assignments;
  // How to get a kernel that has one.
  std::string_view remedy = "use a kernel that has it";

  void apply(const sys::Dir& cgroup) const;
  [[nodiscard]] sys::Error unsupported() const;
};

// In the order in which the kernel needs them. It throws for what the mode cannot express.
std::vector<Setting> settings_for(const Limits& limits, Mode mode);

}  // namespace ranchshim::cgroups
