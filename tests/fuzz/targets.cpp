#include "tests/fuzz/targets.h"

#include <algorithm>
#include <array>

#include "cgroups/control.h"
#include "cgroups/hierarchy.h"
#include "cgroups/limits.h"
#include "cgroups/meter.h"
#include "netns/allocation.h"
#include "netns/resolv_conf.h"
#include "shim/runtime/messages.h"
#include "sys/mountinfo.h"
#include "sys/text.h"
#include "sys/units.h"

namespace ranchshim::fuzz {
namespace {

void expect(bool holds, const char* property) {
  if (!holds) {
    throw std::logic_error(property);
  }
}

// A sys::Error is the one way in which a parser may refuse.
template <typename Parse>
auto attempt(const Parse& parse) -> std::optional<decltype(parse())> {
  try {
    return parse();
  } catch (const sys::Error&) {
    return std::nullopt;
  }
}

template <typename Value>
bool reads_back(Value (*parse)(std::string_view), std::string_view input) {
  const auto value = attempt([&] { return parse(input); });
  if (value) {
    using sys::to_string;
    expect(attempt([&] { return parse(to_string(*value)); }) == value, "what is printed reads back the same");
  }
  return value.has_value();
}

bool mountinfo(std::string_view input) {
  const auto mounts = attempt([&] { return sys::parse_mountinfo(input); });
  if (!mounts || mounts->empty()) {
    return false;
  }
  const sys::Path& point = mounts->back().point;
  const sys::MountEntry* const holder = sys::mount_holding(*mounts, point);
  expect(holder != nullptr && sys::is_within(point, holder->point), "a mount point lies in a mount");
  const std::vector<sys::Path> outermost = sys::outermost_mounts(*mounts, point);
  expect(outermost.size() == 1, "a mount point covers all those beneath it");
  return true;
}

// /proc/self/cgroup, then an empty line, then mountinfo; or any one control file.
bool cgroup_files(std::string_view input) {
  const std::size_t gap = std::min(input.find("\n\n"), input.size());
  const auto layout =
      attempt([&] { return cgroups::locate(input.substr(0, gap), sys::parse_mountinfo(input.substr(gap))); });
  for (const cgroups::Hierarchy& hierarchy : layout.value_or(cgroups::Layout{}).hierarchies) {
    expect(sys::is_within(hierarchy.dir, hierarchy.top), "our cgroup lies in its mount");
    expect(std::count(hierarchy.dir.begin(), hierarchy.dir.end(), "..") == 0, "no path leads out of it");
    expect(hierarchy.lineage().back() == hierarchy.top, "its lineage ends at the top");
  }
  if (const auto value = cgroups::parse_value(input)) {
    expect(input.find(std::to_string(*value)) != std::string_view::npos, "a value comes from the text");
    return true;
  }
  if (const auto stall = cgroups::parse_stall(input)) {
    expect(stall->some.count() >= 0 && stall->full.count() >= 0, "no time is negative");
    return true;
  }
  return layout || cgroups::parse_field(input, "oom_kill") || reads_back(cgroups::parse_cpuset, input);
}

bool resolv_conf(std::string_view input) {
  const netns::ResolvConf outer = netns::parse_resolv_conf(input);
  const netns::ResolvConf inner = netns::parse_resolv_conf(netns::tenant_resolv_conf(outer));
  expect(inner.servers.size() == 1 && to_string(inner.servers[0]) == to_string(netns::resolver_address),
         "a tenant asks the relay alone");
  for (const std::string& domain : inner.search) {
    expect(std::count(outer.search.begin(), outer.search.end(), domain) > 0, "no search domain is made up");
  }
  return !outer.servers.empty();
}

bool messages(std::string_view input) {
  const auto message = attempt([&] { return shim::decode(input); });
  if (message) {
    const std::string bytes = shim::encode(*message);
    expect(attempt([&] { return shim::encode(shim::decode(bytes)); }) == bytes, "a message can be passed on");
  }
  return message.has_value();
}

bool quantities(std::string_view input) {
  const std::array accepted{
      reads_back(sys::parse_bytes, input),        reads_back(sys::parse_millicores, input),
      reads_back(sys::parse_duration, input),     reads_back(netns::parse_subnet, input),
      reads_back(netns::parse_ip_address, input), reads_back(netns::parse_port_range, input)};
  return std::count(accepted.begin(), accepted.end(), true) > 0;
}

constexpr std::array<Target, 5> all{{{"cgroup-files", cgroup_files},
                                     {"messages", messages},
                                     {"mountinfo", mountinfo},
                                     {"quantities", quantities},
                                     {"resolv-conf", resolv_conf}}};

}  // namespace

std::span<const Target> targets() {
  return all;
}

}  // namespace ranchshim::fuzz
