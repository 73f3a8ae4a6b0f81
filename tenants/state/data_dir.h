// A data directory, locked.
#pragma once

#include <optional>

#include "sys/directory.h"
#include "sys/lock.h"
#include "tenants/rootfs/mount_plan.h"
#include "tenants/state/identity.h"

namespace ranchshim::tenants {

// Taking the lock finishes or undoes a restore that was killed.
class DataDir {
 public:
  // Nothing where ranchshim has never used the directory; then it changes nothing.
  static std::optional<DataDir> lock_existing(const sys::Path& path);
  // Makes the directory and its .ranchshim folder where they are missing.
  static DataDir create(const sys::Path& path);
  // For those who read a directory without its lock. True where a restore's swap had to be finished.
  static bool finish_swap(const sys::Path& path);

  // Whether anyone holds the lock, in whichever container.
  static bool is_locked(const sys::Path& path);

  [[nodiscard]] const sys::Dir& root() const { return root_; }
  [[nodiscard]] const sys::Dir& state_dir() const { return state_dir_; }

  // Refuses a directory whose removal or first restore was cut short: it is neither the old tenant nor a new
  // one.
  void require_whole() const;
  // Durable on return. An unchanged record is not written again.
  void save(const Identity& identity) const;
  void save(const VolumeChoices& choices) const;
  // Makes the folders that the mounts need, and empties those that last for one run. That can take long.
  // Refuses where the mounts would lead to another directory than this one.
  void prepare(const MountPlan& mounts) const;
  // Deletes everything, and the directory too unless `keep_directory` is set or it is a mount point.
  void destroy(bool keep_directory) &&;

 private:
  void require_at(const sys::Path& path) const;
  DataDir(sys::Dir root, sys::Dir state_dir);

  sys::Dir root_;
  sys::Dir state_dir_;
  sys::FileLock lock_;
};

}  // namespace ranchshim::tenants
