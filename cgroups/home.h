// The launcher's own cgroup in each hierarchy. Tenants' trees are made beneath it and nowhere else.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "cgroups/hierarchy.h"
#include "cgroups/limits.h"
#include "cgroups/load.h"
#include "sys/mountinfo.h"

namespace ranchshim::cgroups {

// Who else has a say in our cgroup.
struct Placement {
  bool has_namespace = false;  // a PID or cgroup one, whose processes are all ours to move
  bool systemd = false;        // it is PID 1 here

  static Placement observe();
};

// Only prepare() changes anything or needs root.
class Home {
 public:
  static Home find(const sys::MountTable& mounts);
  Home(Layout layout, Placement placement);

  [[nodiscard]] Mode mode() const { return layout_.mode; }
  [[nodiscard]] const std::vector<Hierarchy>& hierarchies() const { return layout_.hierarchies; }
  // Null where the controller is not to be had.
  [[nodiscard]] const Hierarchy* hierarchy_of(std::string_view controller) const;
  [[nodiscard]] bool has(std::string_view controller) const { return hierarchy_of(controller) != nullptr; }

  // Throws, with the remedy, unless a tree with these limits and controllers can be made here.
  void require(const Limits& limits, std::span<const std::string_view> controllers) const;
  // Its two halves: that our cgroup is ours to subdivide, and that it has what is asked for.
  void require_delegation() const;
  void require_controllers(const Limits& limits, std::span<const std::string_view> controllers) const;
  // Unset memory comes a little under a limit above us, so that the launcher survives to report an
  // OOM kill. CPU comes down to the quota above us, since v1 refuses more.
  [[nodiscard]] Limits effective(const Limits& wanted) const;
  [[nodiscard]] Ceiling ceiling(const Limits& effective) const;
  // The tightest pids limit at or above our cgroup.
  [[nodiscard]] std::optional<std::uint64_t> pids_above() const;
  // The tightest memory limit. On v1 it may be that of a cgroup which we cannot see.
  [[nodiscard]] std::optional<sys::Bytes> memory_above() const;
  // Our memory cgroup and those that we can see above it, and those of them that have a limit.
  [[nodiscard]] std::vector<CgroupId> memory_lineage() const;
  [[nodiscard]] std::vector<MemoryLimit> memory_limits() const;

  // On v2, systemd owns our cgroup and must first give us one of our own. The answers above are
  // then those for the top of the hierarchy, where that scope will be.
  [[nodiscard]] bool needs_scope() const { return ownership_ == Ownership::needs_scope; }
  // On v2, empties our cgroup into the launcher leaf and turns every controller on for its children.
  // Any number of launchers may do so, at once or again.
  void prepare();

 private:
  enum class Ownership {
    ours,                // with every process in it
    shared,              // other programs' processes must stay where they are
    needs_scope,         // a login session, or some other program's unit
    undelegated_service  // our own unit, whose limits a scope would escape
  };

  void settle_unified(Placement placement);
  void require_controller(std::string_view controller, std::string_view key) const;
  [[nodiscard]] std::optional<sys::Millicores> quota_above() const;
  [[nodiscard]] std::optional<CpuSet> launcher_cpus() const;

  Layout layout_;
  Ownership ownership_ = Ownership::ours;
};

}  // namespace ranchshim::cgroups
