// Builds the tenant's view of the filesystem, in init's new mount namespace.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "cgroups/tree.h"
#include "shim/sandbox/mount_points.h"
#include "tenants/rootfs/mount_plan.h"

namespace ranchshim::shim {

// For a running tenant whose file has been detached, or has changed.
void mount_again(const tenants::GeneratedFile& file);

// For init, once it is confined.
void make_symlinks(const std::map<sys::Path, sys::Path>& symlinks);

class Filesystem {
 public:
  Filesystem(const tenants::MountPlan& plan, const cgroups::Tree& tree,
             std::span<const tenants::GeneratedFile> files, const UserNamespace* users);
  // Keeps those that have something to cover, and reads what they copy.
  void prepare_shadows(std::span<const tenants::GeneratedFile> files);
  // `enter` takes us into the user namespace. The shadows go on after it: nested containers may mount neither
  // proc nor sysfs while a locked mount hides a part of it.
  void cross_over(const std::function<void()>& enter);
  void finish();

 private:
  void stage_sources(const sys::MountTable& inherited);
  void detach_inherited(const sys::MountTable& inherited) const;
  void switch_to_overlay() const;
  void place_covers();
  void mount_tmpfs(const sys::Path& point, unsigned long flags, mode_t mode) const;
  void place_file(const tenants::GeneratedFile& file, const sys::Path& point);
  void place_volumes() const;
  sys::Path stage(const sys::Path& source);
  sys::Path next_staging_place();

  const tenants::MountPlan& plan_;
  const UserNamespace* users_;
  uid_t tenant_root_;  // as we see it at the moment
  MountPoints points_;
  unsigned staged_count_ = 0;
  // Where the sources wait, in the plan's order. Empty for a cover that has none.
  std::vector<sys::Path> staged_covers_;
  std::vector<sys::Path> staged_volumes_;
  sys::Path staged_data_dir_;
  std::vector<tenants::GeneratedFile> shadows_;
};

}  // namespace ranchshim::shim
