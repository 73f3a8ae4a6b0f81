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
  using Term = sys::FileLock::Term;

  // Nothing where ranchshim has never used the directory; then it changes nothing.
  // A start waits for a lock that is brief.
  static std::optional<DataDir> lock_existing(const sys::Path& path, Term term = Term::indefinite);
  // Makes the directory and its .ranchshim folder where they are missing.
  static DataDir create(const sys::Path& path);
  // For those who read a directory without its lock. True where a restore's swap had to be finished.
  static bool finish_swap(const sys::Path& path);

  // Whether anyone holds the lock, in whichever container.
  static bool is_locked(const sys::Path& path);
  // Nothing where nobody holds it, or the directory is out of reach.
  static std::optional<Term> find_lock(const sys::Path& path);

  [[nodiscard]] const sys::Dir& root() const { return root_; }
  [[nodiscard]] const sys::Dir& state_dir() const { return state_dir_; }

  // Refuses a directory whose removal or first restore was cut short: it is neither the old tenant nor a new
  // one.
  void require_whole() const;
  // Durable on return. An unchanged record is not written again.
  void save(const Identity& identity) const;
  void save(const VolumeChoices& choices) const;
  // Makes the folders that the mounts need, and empties those that last for one run. That can take long.
  void prepare(const MountPlan& mounts) const;
  // Refuses where the path has come to lead to another directory than this one. prepare() does so too.
  void require_at(const sys::Path& path) const;
  // Deletes all but the entries named in `kept`. The directory goes too, unless some are kept, or
  // `keep_directory` is set, or it is a mount point.
  void destroy(bool keep_directory, std::vector<std::string> kept = {}) &&;

 private:
  DataDir(sys::Dir root, sys::Dir state_dir, Term term = Term::indefinite);

  sys::Dir root_;
  sys::Dir state_dir_;
  sys::FileLock lock_;
};

}  // namespace ranchshim::tenants
