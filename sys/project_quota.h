// Project quotas of XFS and ext4: a limit on the files that carry one project id, whoever owns them.
#pragma once

#include <cstdint>
#include <optional>

#include "sys/directory.h"
#include "sys/units.h"

namespace ranchshim::sys {

// 0 is none.
using ProjectId = std::uint32_t;

// Of an open file or folder. 0 also where the filesystem has no projects.
ProjectId project_of(int fd) noexcept;
// What is made in a folder inherits its project, and nothing of another project can be moved into it.
void set_project(int fd, bool is_folder, ProjectId project, const Path& name);

struct ProjectQuota {
  Bytes used;
  Bytes limit;  // 0: none
};

// These are about the filesystem that holds `dir`, and need Linux 5.14.
[[nodiscard]] bool enforces_project_quotas(const Dir& dir);
ProjectQuota read_quota(const Dir& dir, ProjectId project);
void set_quota(const Dir& dir, ProjectId project, Bytes limit);

}  // namespace ranchshim::sys
