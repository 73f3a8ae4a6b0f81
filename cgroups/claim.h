// The top cgroup of a tenant in one hierarchy, held with flock(2). Launchers that share a cgroup may
// share nothing else, so the lock is how they tell a live tenant's tree from a dead one's.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cgroups/hierarchy.h"
#include "sys/directory.h"
#include "sys/retry.h"

namespace ranchshim::cgroups {

class Claim {
 public:
  // A new, empty ranchshim-NAME; or ranchshim-NAME.2 and so on, where a namesake has that.
  static Claim create(const Hierarchy& hierarchy, std::string_view name);
  // The trees of that name that nobody holds.
  static std::vector<Claim> adopt_abandoned(const Hierarchy& hierarchy, std::string_view name);

  Claim(Claim&& other) noexcept;
  Claim& operator=(Claim&&) = delete;
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  // Removes what is empty, without waiting.
  ~Claim();

  [[nodiscard]] const Hierarchy& hierarchy() const { return hierarchy_; }
  [[nodiscard]] const sys::Dir& dir() const { return dir_; }

  void thaw() const noexcept;
  // Waits for the processes to end, and removes the tree.
  void remove(sys::Retry& retry);

 private:
  Claim(Hierarchy hierarchy, sys::Dir dir);
  static std::optional<Claim> try_lock(const Hierarchy& hierarchy, const std::string& entry);

  Hierarchy hierarchy_;
  sys::Dir dir_;
  bool owned_ = true;
};

// The trees, of any tenant, that nobody holds. It changes nothing.
std::vector<sys::Path> abandoned_trees(const Hierarchy& hierarchy);

}  // namespace ranchshim::cgroups
