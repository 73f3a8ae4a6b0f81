// The cgroups of one run of a tenant. In each hierarchy:
//
//   ranchshim-NAME/   the limits, out of the tenant's reach
//     root/           the root of its cgroup namespace
//       init/         v2: where its processes start
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "cgroups/claim.h"
#include "cgroups/delegation.h"
#include "cgroups/home.h"
#include "cgroups/limits.h"
#include "cgroups/load.h"
#include "cgroups/oom_notifier.h"
#include "cgroups/usage.h"

namespace ranchshim::cgroups {

class Meter;

struct ReachedLimit {
  MemoryLimit limit;
  bool is_tenant_limit = false;  // otherwise the tenant has set it, as on one of its pods
};

class Tree {
 public:
  // Sweeps, builds and limits. `home` has been prepared, and need not outlive the tree.
  Tree(const Home& home, std::string_view name, const Limits& effective);
  Tree(Tree&& other) noexcept;
  Tree& operator=(Tree&&) = delete;
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;
  ~Tree();

  // For a tenant whose root is the unprivileged `owner`, before it enters.
  void delegate(uid_t owner, std::span<const CharacterDevice> devices) const;

  // For the tenant's init, while it has one thread: joins the tree and unshares the cgroup namespace.
  void enter() const;
  // For init, after enter(): builds /sys/fs/cgroup on a fresh sysfs.
  void mount_inside() const;

  // For a running tenant. On a failure the old limits are put back.
  void change_limits(const Home& home, const Limits& from, const Limits& to) const;

  // The kernel takes a moment to stop every process. What the tenant has frozen itself stays so.
  void set_frozen(bool frozen) const;
  [[nodiscard]] bool is_frozen() const;

  // Call it before killing init: on v1 a frozen process does not die, and init waits for it.
  void thaw() const noexcept;
  [[nodiscard]] Usage usage() const;
  [[nodiscard]] Load load() const { return read_load(claims_); }
  // The highest in the tree that is reached at this moment.
  [[nodiscard]] std::optional<ReachedLimit> reached_memory_limit() const;
  [[nodiscard]] OomNotifier oom_notifier() const;
  // What the destructor does, for a caller that wants to hear of a failure. The tree is spent after it.
  void remove();

 private:
  Mode mode_;
  std::vector<Claim> claims_;
  std::unique_ptr<Meter> meter_;
};

// Removes what dead launchers left of the tenant, waiting a bounded time for its processes to end.
// A live namesake's tree is not touched.
void sweep(const Home& home, std::string_view name);

}  // namespace ranchshim::cgroups
