#include "cgroups/tree.h"

#include <fmt/format.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "cgroups/control.h"
#include "cgroups/meter.h"
#include "cgroups/resize.h"
#include "cgroups/settings.h"
#include "sys/mounts.h"
#include "sys/text.h"

namespace ranchshim::cgroups {
namespace {

// For killed processes to end. Freeing many gigabytes takes seconds.
constexpr std::chrono::seconds dying_time{10};
constexpr unsigned long mount_flags = MS_NOSUID | MS_NODEV | MS_NOEXEC;

// What a new v1 cgroup needs before its limits and children.
void initialise_v1(const Claim& claim) {
  const Hierarchy& hierarchy = claim.hierarchy();
  if (hierarchy.has("cpuset")) {
    // A cpuset takes no process until it has CPUs and memory nodes. Those beneath will copy ours.
    claim.dir().write("cpuset.cpus", read_control(hierarchy.dir / "cpuset.effective_cpus"));
    claim.dir().write("cpuset.mems", read_control(hierarchy.dir / "cpuset.effective_mems"));
    claim.dir().write("cgroup.clone_children", "1");
  }
  // Before Linux 5.11 this could be off, and a limit then did not reach the children.
  if (hierarchy.has("memory") && parse_value(read_control(claim.dir(), "memory.use_hierarchy")) == 0U) {
    claim.dir().write("memory.use_hierarchy", "1");
  }
}

void remove_all(std::vector<Claim>& claims) {
  for (const Claim& claim : claims) {
    claim.thaw();
  }
  sys::Retry retry(dying_time);
  for (Claim& claim : claims) {
    claim.remove(retry);
  }
}

const Claim& freezer_among(const std::vector<Claim>& claims) {
  auto found =
      std::ranges::find_if(claims, [](const Claim& claim) { return claim.hierarchy().has("freezer"); });
  if (found == claims.end()) {
    found = std::ranges::find_if(claims, [](const Claim& claim) {
      return claim.hierarchy().unified && claim.dir().stat("cgroup.freeze");
    });
  }
  if (found == claims.end()) {
    throw sys::Error("cannot pause the tenant: this kernel's cgroups have no freezer",
                     "mount the v1 freezer, or use Linux 5.2 or later");
  }
  return *found;
}

// As distributions do it: "cpu,cpuacct" with a symlink for each, and "name=systemd" at "systemd".
void mount_v1(const Hierarchy& hierarchy, const sys::Dir& parent) {
  constexpr std::string_view label = "name=";
  std::vector<std::string> names;
  for (const std::string& controller : hierarchy.controllers) {
    names.push_back(controller.starts_with(label) ? controller.substr(label.size()) : controller);
  }
  std::string options = fmt::format("{}", fmt::join(hierarchy.controllers, ","));
  for (const std::string_view flag : {"xattr", "cpuset_v2_mode", "favordynmods"}) {
    if (hierarchy.has_option(flag)) {
      options += fmt::format(",{}", flag);
    }
  }
  const std::string folder = fmt::format("{}", fmt::join(names, ","));
  sys::mount_filesystem("cgroup", parent.make_subdir(folder, 0755).path(), mount_flags, options);
  for (const std::string& name : names) {
    if (name != folder) {
      sys::check(::symlinkat(folder.c_str(), parent.fd(), name.c_str()), "link {}/{}", parent.path(), name);
    }
  }
}

}  // namespace

Tree::Tree(const Home& home, std::string_view name, const Limits& effective) : mode_(home.mode()) {
  const std::vector<Setting> settings = settings_for(effective, mode_);
  for (const Setting& setting : settings) {
    if (!home.has(setting.controller)) {
      throw setting.unsupported();
    }
  }
  sweep(home, name);
  for (const Hierarchy& hierarchy : home.hierarchies()) {
    const Claim& claim = claims_.emplace_back(Claim::create(hierarchy, name));
    if (mode_ == Mode::v2) {
      delegate_controllers(claim.dir());
    } else {
      initialise_v1(claim);
    }
    for (const Setting& setting : settings) {
      if (hierarchy.has(setting.controller)) {
        setting.apply(claim.dir());
      }
    }
    claim.dir().make_subdir(mode_ == Mode::v2 ? "root/init" : "root", 0755);
  }
  meter_ = std::make_unique<Meter>(claims_);
}

Tree::Tree(Tree&& other) noexcept = default;

Tree::~Tree() {
  try {
    remove();
  } catch (const std::exception&) {
    // The tenant's next start sweeps it.
  }
}

void Tree::delegate(uid_t owner, std::span<const CharacterDevice> devices) const {
  allow_only(claims_, devices);
  for (const Claim& claim : claims_) {
    give_root_to(claim, owner);
  }
}

void Tree::enter() const {
  for (const Claim& claim : claims_) {
    // Moving one thread spares the kernel's global migration lock, which costs an RCU grace period.
    claim.dir().write(claim.hierarchy().unified ? "root/cgroup.procs" : "root/tasks", "0");
  }
  sys::check(::unshare(CLONE_NEWCGROUP), "create a cgroup namespace");
  if (mode_ == Mode::v2) {
    // kubelet cannot make its cgroups beneath a root that holds a process.
    const sys::Dir root = claims_.front().dir().subdir("root");
    root.write("init/cgroup.procs", "0");
    delegate_controllers(root);
  }
}

void Tree::mount_inside() const {
  const sys::Path place = "/sys/fs/cgroup";
  // From inside a cgroup namespace a mount leaves the host's options, such as nsdelegate, alone.
  if (mode_ == Mode::v2) {
    sys::mount_filesystem("cgroup2", place, mount_flags);
    return;
  }
  sys::mount_filesystem("tmpfs", place, mount_flags, "mode=755");
  const sys::Dir parent = sys::Dir::open(place);
  for (const Claim& claim : claims_) {
    if (claim.hierarchy().unified) {
      sys::mount_filesystem("cgroup2", parent.make_subdir("unified", 0755).path(), mount_flags);
    } else {
      mount_v1(claim.hierarchy(), parent);
    }
  }
}

void Tree::change_limits(const Home& home, const Limits& from, const Limits& to) const {
  try {
    rewrite_limits(home, claims_, from, to);
  } catch (const sys::Error& error) {
    try {
      rewrite_limits(home, claims_, to, from);
    } catch (const sys::Error&) {
      throw error;  // the same obstacle, most likely
    }
    throw;
  }
}

void Tree::set_frozen(bool frozen) const {
  const Claim& claim = freezer_among(claims_);
  if (claim.hierarchy().unified) {
    claim.dir().write("cgroup.freeze", frozen ? "1" : "0");
  } else {
    claim.dir().write("freezer.state", frozen ? "FROZEN" : "THAWED");
  }
}

bool Tree::is_frozen() const {
  const Claim& claim = freezer_among(claims_);
  return claim.hierarchy().unified ? parse_field(read_control(claim.dir(), "cgroup.events"), "frozen") == 1U
                                   : sys::trim(read_control(claim.dir(), "freezer.state")) == "FROZEN";
}

void Tree::thaw() const noexcept {
  for (const Claim& claim : claims_) {
    claim.thaw();
  }
}

OomNotifier Tree::oom_notifier() const {
  return meter_->oom_notifier();
}

Usage Tree::usage() const {
  return meter_->read();
}

std::optional<ReachedLimit> Tree::reached_memory_limit() const {
  std::optional<ReachedLimit> reached;
  for (const Claim& claim : claims_) {
    if (!claim.hierarchy().has("memory")) {
      continue;
    }
    for_each_cgroup(claim.dir(), [&](const sys::Dir& cgroup) {
      const auto limit = reached ? std::nullopt : read_memory_limit(cgroup.path(), claim.hierarchy().unified);
      if (limit && limit->is_reached()) {
        reached = {*limit, cgroup.path() == claim.dir().path()};
      }
    });
  }
  return reached;
}

void Tree::remove() {
  remove_all(claims_);
}

void sweep(const Home& home, std::string_view name) {
  std::vector<Claim> abandoned;
  for (const Hierarchy& hierarchy : home.hierarchies()) {
    for (Claim& claim : Claim::adopt_abandoned(hierarchy, name)) {
      abandoned.push_back(std::move(claim));
    }
  }
  remove_all(abandoned);
}

}  // namespace ranchshim::cgroups
