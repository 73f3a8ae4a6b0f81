// Paths as text: comparing and printing them, without asking the kernel.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

namespace ranchshim::sys {

using Path = std::filesystem::path;

// Without ".", "..", doubled or trailing slashes.
inline Path normal(const Path& path) {
  const Path result = path.lexically_normal();
  return result.has_filename() || !result.has_relative_path() ? result : result.parent_path();
}

// Whether `path` is `top` or lies beneath it. Both must be normal.
inline bool is_within(const Path& path, const Path& top) {
  return std::mismatch(top.begin(), top.end(), path.begin(), path.end()).first == top.end();
}

// Where `path`, which is within `from`, lands when `from` is moved to `to`.
inline Path rebase(const Path& path, const Path& from, const Path& to) {
  return normal(to / path.lexically_relative(from));
}

}  // namespace ranchshim::sys

template <>
struct fmt::formatter<ranchshim::sys::Path> : formatter<string_view> {
  auto format(const ranchshim::sys::Path& path, format_context& context) const {
    return formatter<string_view>::format(path.native(), context);
  }
};
