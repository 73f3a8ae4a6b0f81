#include "tenants/rootfs/links.h"

#include "sys/files.h"

namespace ranchshim::tenants {
namespace {

std::optional<sys::Path> link_beneath(const sys::Dir& top, const sys::Path& relative) {
  try {
    const auto status = top.stat(relative);
    if (status && S_ISLNK(status->st_mode)) {
      return top.subdir(relative.parent_path()).read_link(relative.filename());
    }
  } catch (const sys::Error& error) {
    // What lies beneath a plain file is as good as missing.
    if (error.code() != ENOTDIR) {
      throw;
    }
  }
  return std::nullopt;
}

}  // namespace

sys::Path resolve_as_tenant(const sys::Dir& top, const sys::Path& seen_at, const sys::Path& path) {
  return sys::follow_links(path, [&](const sys::Path& step) {
    const bool is_beneath = step != seen_at && sys::is_within(step, seen_at);
    return is_beneath ? link_beneath(top, step.lexically_relative(seen_at)) : std::nullopt;
  });
}

}  // namespace ranchshim::tenants
