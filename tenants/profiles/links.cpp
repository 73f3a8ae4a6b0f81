#include "tenants/profiles/links.h"

#include <deque>

namespace ranchshim::tenants {
namespace {

constexpr int max_links = 40;  // The kernel's own limit.

std::optional<sys::Path> link_target(const sys::Dir& top, const sys::Path& relative) {
  const auto parent = top.subdir_if_exists(relative.parent_path());
  const auto status = parent ? parent->stat(relative.filename()) : std::nullopt;
  if (!status || !S_ISLNK(status->st_mode)) {
    return std::nullopt;
  }
  return parent->read_link(relative.filename());
}

}  // namespace

sys::Path resolve_as_tenant(const sys::Dir& top, const sys::Path& seen_at, const sys::Path& path) {
  std::deque<sys::Path> pending(path.begin(), path.end());
  sys::Path current = "/";
  int links = 0;
  while (!pending.empty()) {
    // An absolute link's first name is "/", which starts again from the root.
    const sys::Path next = sys::normal(current / pending.front());
    pending.pop_front();
    const bool is_beneath = next != seen_at && sys::is_within(next, seen_at);
    const auto target = is_beneath ? link_target(top, next.lexically_relative(seen_at)) : std::nullopt;
    if (!target) {
      current = next;
    } else if (++links > max_links) {
      throw sys::Error::system(ELOOP, fmt::format("follow {}", sys::rebase(path, seen_at, top.path())));
    } else {
      pending.insert(pending.begin(), target->begin(), target->end());
    }
  }
  return current;
}

}  // namespace ranchshim::tenants
