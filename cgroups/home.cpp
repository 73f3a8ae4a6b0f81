#include "cgroups/home.h"

#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>

#include "cgroups/control.h"
#include "cgroups/leaf.h"
#include "cgroups/settings.h"
#include "sys/files.h"
#include "sys/machine.h"
#include "sys/text.h"

namespace ranchshim::cgroups {
namespace {

// The cgroup of the systemd unit that we run in, or else the top.
sys::Path unit_of(const Hierarchy& hierarchy) {
  for (const sys::Path& cgroup : hierarchy.lineage()) {
    const sys::Path kind = cgroup.extension();
    if (kind == ".scope" || kind == ".service" || kind == ".slice") {
      return cgroup;
    }
  }
  return hierarchy.top;
}

bool is_delegated(const sys::Path& unit) {
  // A scope that a launcher asked for is, even under a systemd too old to mark it.
  if (unit.extension() == ".scope" && unit.filename().native().starts_with("ranchshim-")) {
    return true;
  }
  // Nor does such a systemd mark a service, so the unit has to say it.
  if (unit.extension() == ".service" && std::getenv("RANCHSHIM_DELEGATED") != nullptr) {
    return true;
  }
  const auto is_marked = [&](const char* attribute) {
    char value = 0;
    return ::getxattr(unit.c_str(), attribute, &value, 1) == 1 && value == '1';
  };
  return is_marked("trusted.delegate") || is_marked("user.delegate");
}

}  // namespace

Placement Placement::observe() {
  // A pod may have the host's /run mounted, so that folder alone proves nothing.
  return {.has_namespace = !sys::in_initial_namespaces(),
          .systemd = sys::stat_path("/run/systemd/system") &&
                     sys::read_file_if_exists("/proc/1/comm") == "systemd\n"};
}

Home Home::find(const sys::MountTable& mounts) {
  return {locate(sys::read_file("/proc/self/cgroup"), mounts), Placement::observe()};
}

Home::Home(Layout layout, Placement placement) : layout_(std::move(layout)) {
  if (mode() == Mode::v2) {
    settle_unified(placement);
  }
}

void Home::settle_unified(Placement placement) {
  Hierarchy& unified = layout_.hierarchies.front();
  if (unified.dir != unified.top && unified.dir.filename() == launcher_leaf) {
    unified.dir = unified.dir.parent_path();
  }
  if (!placement.systemd) {
    ownership_ = placement.has_namespace ? Ownership::ours : Ownership::shared;
  } else if (const sys::Path unit = unit_of(unified); is_delegated(unit)) {
    ownership_ = Ownership::ours;
  } else if (unit.extension() == ".service" && foreign_processes_in(unified.dir).empty()) {
    ownership_ = Ownership::undelegated_service;
  } else {
    ownership_ = Ownership::needs_scope;
    unified.dir = unified.top;
  }
  const std::string controllers = read_control(unified.dir / "cgroup.controllers");
  const auto names = sys::split(controllers);
  unified.controllers.assign(names.begin(), names.end());
}

const Hierarchy* Home::hierarchy_of(std::string_view controller) const {
  const auto found = std::find_if(hierarchies().begin(), hierarchies().end(),
                                  [&](const Hierarchy& hierarchy) { return hierarchy.has(controller); });
  return found == hierarchies().end() ? nullptr : &*found;
}

void Home::require_delegation() const {
  for (const Hierarchy& hierarchy : hierarchies()) {
    if (hierarchy.read_only) {
      throw sys::Error(fmt::format("cannot make cgroups: {} is mounted read-only", hierarchy.top),
                       "run the container privileged; under systemd, turn ProtectControlGroups off");
    }
  }
  const Hierarchy& first = hierarchies().front();
  if (ownership_ == Ownership::undelegated_service) {
    throw sys::Error(fmt::format("cannot subdivide the cgroup of {}: systemd has not delegated it",
                                 unit_of(first).filename()),
                     "add Delegate=yes to the unit's [Service] section; under an old systemd, such as RHEL "
                     "8's, also Environment=RANCHSHIM_DELEGATED=1");
  }
  if (mode() == Mode::v2 && !needs_scope()) {
    require_movable(first.dir,
                    ownership_ == Ownership::ours ? ForeignProcesses::move : ForeignProcesses::refuse);
  }
}

void Home::require_controller(std::string_view controller, std::string_view key) const {
  if (has(controller)) {
    return;
  }
  const bool v2 = mode() == Mode::v2;
  const std::string_view name = !v2 && controller == "io" ? "blkio" : controller;
  const std::string remedy =
      v2 ? fmt::format("add +{0} to cgroup.subtree_control above {1} (systemd: Delegate=yes)", name,
                       hierarchies().front().dir)
         : fmt::format("mount it (mount -t cgroup -o {0} cgroup /sys/fs/cgroup/{0})", name);
  throw sys::Error(
      fmt::format("cannot {}: the {} cgroup controller is not available",
                  key.empty() ? "run this workload" : fmt::format("apply resources.{}", key), name),
      fmt::format("{}; if the kernel has it switched off, boot with cgroup_enable={}{}", remedy, name,
                  key.empty() ? "" : fmt::format("; or remove resources.{}", key)))
      .about(key.empty() ? "" : fmt::format("resources.{}", key));
}

void Home::require(const Limits& limits, std::span<const std::string_view> controllers) const {
  require_delegation();
  require_controllers(limits, controllers);
}

void Home::require_controllers(const Limits& limits, std::span<const std::string_view> controllers) const {
  for (const std::string_view controller : controllers) {
    require_controller(controller, {});
  }
  for (const Setting& setting : settings_for(effective(limits), mode())) {
    require_controller(setting.controller, setting.key);
    const Hierarchy& hierarchy = *hierarchy_of(setting.controller);
    const bool has_file = std::any_of(
        setting.assignments.begin(), setting.assignments.end(),
        [&](const Assignment& assignment) { return sys::stat_path(hierarchy.dir / assignment.file); });
    // The true root does not show what its children will have. Making the tree finds out.
    if (!has_file && !is_true_root(hierarchy.dir, hierarchy.unified)) {
      throw setting.unsupported();
    }
  }
  if (const auto ours = limits.cpuset ? launcher_cpus() : std::nullopt;
      ours && !ours->includes(*limits.cpuset)) {
    throw sys::Error(fmt::format("cannot apply resources.cpuset {}: the launcher itself has only CPUs {}",
                                 to_string(*limits.cpuset), to_string(*ours)),
                     fmt::format("choose from {}", to_string(*ours)))
        .about("resources.cpuset");
  }
}

void Home::prepare() {
  if (needs_scope()) {
    throw sys::Error("cannot subdivide our cgroup: it belongs to systemd",
                     "run ranchshim under `systemd-run --scope -p Delegate=yes`");
  }
  require_delegation();
  if (mode() == Mode::v2) {
    vacate_and_delegate(hierarchies().front().dir,
                        ownership_ == Ownership::ours ? ForeignProcesses::move : ForeignProcesses::refuse);
  }
}

}  // namespace ranchshim::cgroups
