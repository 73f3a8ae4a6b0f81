// The tenant's view of the filesystem, as data.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tenants/config/config.h"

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

  bool operator==(const Mount&) const = default;
  [[nodiscard]] bool has_source() const { return kind == Kind::data || kind == Kind::stored; }
};

std::string_view to_string(Mount::Kind kind);

// A file that is made at each start, and put over the launcher's.
struct GeneratedFile {
  sys::Path target;
  std::optional<std::string> content;  // nothing: a copy of what it covers
  mode_t mode = 0644;

  bool operator==(const GeneratedFile&) const = default;
};

// For each private directory on which the tenant's container has had a volume: whether the tenant uses that.
using VolumeChoices = std::map<sys::Path, bool>;

struct MountPlan {
  sys::Path data_dir;  // free of symlinks
  bool in_place = false;
  Root root = Root::shared;
  std::optional<sys::Bytes> disk_limit;
  std::vector<sys::Path> detached;  // inherited mounts at or beneath these are let go
  std::vector<Mount> covers;        // parents first
  std::vector<Volume> volumes;      // parents first, on top of the covers and the generated files
  std::vector<sys::Path> withheld;  // mounts that came in beneath a carried volume, and are let go again
  VolumeChoices volume_choices;
  std::optional<sys::Path> state_volume;  // the container's volume that holds .ranchshim, if that is another
  std::optional<sys::Path> settings_volume;  // the container's, which gets a copy of the kubeconfig
  // Written where they are missing. Their paths are relative to the data directory.
  std::map<sys::Path, std::string> first_files;
  // Made inside the tenant before each start, unless something other than a symlink has the name.
  std::map<sys::Path, sys::Path> symlinks;
};

// A path of the tenant's, and where it leads.
struct MappedPath {
  sys::Path inside;
  std::optional<sys::Path> outside;  // the same thing by the launcher's path; nothing in an empty cover
  std::optional<sys::Path> cover;    // the mount that it lies in
};

// `inside` is free of symlinks.
MappedPath map_path(const MountPlan& plan, const sys::Path& inside);

// Whether a data directory, free of symlinks, is /var/lib/rancher itself.
bool is_in_place(const sys::Path& data_dir);

Mount private_directory(const sys::Path& target);

// Relative to the data directory.
sys::Path overlay_upper();
sys::Path overlay_work();

}  // namespace ranchshim::tenants
