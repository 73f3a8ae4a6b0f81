// The tenant's view of the filesystem, as data.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string_view>
#include <vector>

#include "tenants/config/config.h"
#include "tenants/plan/surroundings.h"

namespace ranchshim::tenants {

// A directory that is put over one of the launcher's.
struct Mount {
  enum class Kind {
    data,    // the data directory
    stored,  // a folder in the data directory's .ranchshim
    fresh,   // an empty tmpfs
    hidden,  // an empty, read-only tmpfs, and only where the target exists
  };

  Kind kind;
  sys::Path target;
  sys::Path source = {};  // stored: relative to the data directory
  mode_t mode = 0755;
  std::optional<sys::Path> seed = {};  // stored: a folder whose files are copied in when it is first made
};

std::string_view to_string(Mount::Kind kind);

struct MountPlan {
  sys::Path data_dir;  // free of symlinks
  bool in_place = false;
  Root root = Root::shared;
  std::vector<sys::Path> detached;  // inherited mounts at or beneath these are let go
  std::vector<Mount> covers;        // parents first
  std::vector<Volume> volumes;      // parents first, on top of the covers and the generated files
  std::vector<sys::Path> withheld;  // mounts that came in beneath a carried volume, and are let go again
};

// `more_covers` are a profile's.
MountPlan plan_mounts(const Config& config, const Surroundings& here, std::vector<Mount> more_covers = {});

Mount private_directory(const sys::Path& target);

// Relative to the data directory.
sys::Path overlay_upper();
sys::Path overlay_work();

}  // namespace ranchshim::tenants
