// Builds the tenant's view of the filesystem, in init's new mount namespace.
#pragma once

#include <span>
#include <vector>

#include "cgroups/tree.h"
#include "shim/init/mount_points.h"
#include "tenants/plan/generated.h"

namespace ranchshim::shim {

class Filesystem {
 public:
  Filesystem(const tenants::MountPlan& plan, const cgroups::Tree& tree,
             std::span<const tenants::GeneratedFile> files);
  void finish(std::span<const tenants::GeneratedFile> shadow_files);

 private:
  void stage_sources(const sys::MountTable& inherited);
  void detach_inherited(const sys::MountTable& inherited) const;
  void switch_to_overlay() const;
  void place_covers();
  void place_file(const tenants::GeneratedFile& file, const sys::Path& point);
  void place_volumes() const;
  sys::Path stage(const sys::Path& source);
  sys::Path next_staging_place();

  const tenants::MountPlan& plan_;
  MountPoints points_;
  unsigned staged_count_ = 0;
  // Where the sources wait, in the plan's order. Empty for a cover that has none.
  std::vector<sys::Path> staged_covers_;
  std::vector<sys::Path> staged_volumes_;
  sys::Path staged_data_dir_;
};

}  // namespace ranchshim::shim
