#include "cgroups/hierarchy.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "sys/error.h"
#include "sys/printable.h"
#include "sys/text.h"

namespace ranchshim::cgroups {
namespace {

constexpr std::string_view usual_place = "/sys/fs/cgroup";

// One line of /proc/PID/cgroup.
struct Membership {
  std::vector<std::string> controllers;  // none on cgroup2
  sys::Path path;
};

bool lists(std::string_view options, std::string_view option) {
  const auto items = sys::split(options, ",");
  return std::find(items.begin(), items.end(), option) != items.end();
}

Membership parse_membership(std::string_view line) {
  // The path may hold colons of its own, as containerd's do under systemd.
  const std::size_t first = line.find(':');
  const std::size_t second = first == std::string_view::npos ? first : line.find(':', first + 1);
  if (second == std::string_view::npos || !line.substr(second + 1).starts_with('/')) {
    throw sys::Error(fmt::format("cannot find our cgroup: \"{}\" is not a line of /proc/self/cgroup",
                                 sys::printable(line)));
  }
  const auto names = sys::split(line.substr(first + 1, second - first - 1), ",");
  return {{names.begin(), names.end()}, line.substr(second + 1)};
}

bool is_of(const sys::MountEntry& mount, const Membership& member) {
  return member.controllers.empty()
             ? mount.type == "cgroup2"
             : mount.type == "cgroup" && lists(mount.super_options, member.controllers.front());
}

// Both paths are relative to our cgroup namespace, and start with "/.." where they lie outside it.
std::optional<sys::Path> folder_in(const sys::MountEntry& mount, const sys::Path& cgroup) {
  auto [root_name, name] = std::mismatch(mount.root.begin(), mount.root.end(), cgroup.begin(), cgroup.end());
  if (root_name != mount.root.end()) {
    return std::nullopt;
  }
  sys::Path folder = mount.point;
  for (; name != cgroup.end(); ++name) {
    folder /= *name;
  }
  return std::count(folder.begin(), folder.end(), "..") == 0 ? std::optional(folder) : std::nullopt;
}

std::optional<Hierarchy> find_hierarchy(const Membership& member, const sys::MountTable& mounts) {
  // Writable first, then the usual place, then the view that shows most of the limits above us.
  const auto rank = [](const Hierarchy& hierarchy) {
    return std::tuple(!hierarchy.read_only, sys::is_within(hierarchy.top, usual_place),
                      hierarchy.lineage().size());
  };
  std::optional<Hierarchy> best;
  for (const sys::MountEntry& mount : mounts) {
    const auto dir = is_of(mount, member) ? folder_in(mount, member.path) : std::nullopt;
    if (!dir) {
      continue;
    }
    Hierarchy found{.unified = member.controllers.empty(),
                    .controllers = member.controllers,
                    .top = mount.point,
                    .dir = *dir,
                    .read_only = lists(mount.options, "ro") || lists(mount.super_options, "ro"),
                    .super_options = mount.super_options};
    if ((!best || rank(found) > rank(*best)) && sys::mount_holding(mounts, *dir) == &mount) {
      best = std::move(found);
    }
  }
  return best;
}

}  // namespace

std::string to_string(Mode mode) {
  switch (mode) {
    case Mode::v1:
      return "v1";
    case Mode::hybrid:
      return "hybrid";
    case Mode::v2:
      break;
  }
  return "v2";
}

bool Hierarchy::has(std::string_view controller) const {
  if (controller == "io" || controller == "blkio") {
    controller = unified ? "io" : "blkio";
  }
  return std::find(controllers.begin(), controllers.end(), controller) != controllers.end();
}

bool Hierarchy::has_option(std::string_view option) const {
  return lists(super_options, option);
}

std::vector<sys::Path> Hierarchy::lineage() const {
  std::vector<sys::Path> line{dir};
  while (line.back() != top && line.back().has_relative_path()) {
    line.push_back(line.back().parent_path());
  }
  return line;
}

Layout locate(std::string_view proc_cgroup, const sys::MountTable& mounts) {
  std::vector<Hierarchy> legacy;
  std::optional<Hierarchy> unified;
  for (const std::string_view line : sys::split(proc_cgroup, "\n")) {
    auto hierarchy = find_hierarchy(parse_membership(line), mounts);
    if (hierarchy && hierarchy->unified) {
      unified = std::move(hierarchy);
    } else if (hierarchy) {
      legacy.push_back(std::move(*hierarchy));
    }
  }
  // runc and kubelet go by what is at the usual place, whatever v1 hierarchy is mounted elsewhere.
  if (unified && (legacy.empty() || unified->top == usual_place)) {
    return {Mode::v2, {std::move(*unified)}};
  }
  if (legacy.empty()) {
    throw sys::Error("cannot find our cgroup: no mounted cgroup filesystem shows it",
                     "mount /sys/fs/cgroup; in a new cgroup namespace, mount it afresh");
  }
  if (unified) {
    legacy.push_back(std::move(*unified));
    return {Mode::hybrid, std::move(legacy)};
  }
  return {Mode::v1, std::move(legacy)};
}

}  // namespace ranchshim::cgroups
