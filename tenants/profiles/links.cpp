#include "tenants/profiles/links.h"

#include "sys/files.h"

namespace ranchshim::tenants {
namespace {

std::optional<sys::Path> link_beneath(const sys::Dir& top, const sys::Path& relative) {
  const auto parent = top.subdir_if_exists(relative.parent_path());
  const auto status = parent ? parent->stat(relative.filename()) : std::nullopt;
  if (!status || !S_ISLNK(status->st_mode)) {
    return std::nullopt;
  }
  return parent->read_link(relative.filename());
}

}  // namespace

sys::Path resolve_as_tenant(const sys::Dir& top, const sys::Path& seen_at, const sys::Path& path) {
  return sys::follow_links(path, [&](const sys::Path& step) {
    const bool is_beneath = step != seen_at && sys::is_within(step, seen_at);
    return is_beneath ? link_beneath(top, step.lexically_relative(seen_at)) : std::nullopt;
  });
}

}  // namespace ranchshim::tenants
