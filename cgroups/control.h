// Reading the kernel's control files, and walking cgroups that others make and remove meanwhile.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sys/directory.h"

namespace ranchshim::cgroups {

// The number on the line "KEY NUMBER".
std::optional<std::uint64_t> parse_field(std::string_view text, std::string_view key);
// The first word as a number. Nothing for "max" and "-1".
std::optional<std::uint64_t> parse_value(std::string_view text);

// Empty where the file is missing, switched off, or went with its cgroup.
std::string read_control(const sys::Dir& cgroup, const char* file);
std::string read_control(const sys::Path& file);

// The kernel's own root cgroup, which lacks most limit files; not the root of a namespace.
bool is_true_root(const sys::Path& cgroup, bool unified);

std::vector<std::string> child_names(const sys::Dir& cgroup);
// Parents before their children.
void for_each_cgroup(const sys::Dir& top, const std::function<void(const sys::Dir&)>& visit);

// Turns on, for the children of a v2 cgroup, every controller that it has.
void delegate_controllers(const sys::Dir& cgroup);

}  // namespace ranchshim::cgroups
