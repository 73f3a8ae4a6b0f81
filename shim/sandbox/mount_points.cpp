#include "shim/sandbox/mount_points.h"

#include <fcntl.h>

#include "sys/error.h"
#include "sys/files.h"

namespace ranchshim::shim {

sys::Path MountPoints::resolve(const sys::Path& target) const {
  return sys::follow_links(target, [&](const sys::Path& path) {
    auto link = sys::link_target(path);
    const auto holds_it = [&](const sys::Path& directory) { return sys::is_within(path, directory); };
    if (link && std::any_of(tenant_directories_.begin(), tenant_directories_.end(), holds_it)) {
      throw sys::Error(
          fmt::format("cannot mount on {}: {} is a symlink in the tenant's own files", target, path),
          "mount on the path that it leads to, or remove it", ELOOP);
    }
    return link;
  });
}

sys::Path MountPoints::make(const sys::Path& target, Type type) const {
  sys::Path real = resolve(target);
  const auto create = [&] {
    sys::make_directories(type == Type::directory ? real : real.parent_path(), 0755);
    if (!sys::stat_path(real)) {
      sys::open_file(real, O_RDONLY | O_CREAT | O_EXCL, 0644);
    }
  };
  try {
    if (users_ != nullptr) {
      users_->create_at(real, create);
    } else {
      create();
    }
  } catch (const sys::Error& error) {
    throw error
        .with_hint(fmt::format(
            R"(the tenant needs a {} there to mount on: provide one, or set storage.root = "overlay")",
            type == Type::directory ? "directory" : "file"))
        .about("storage.root");
  }
  return real;
}

std::optional<sys::Path> MountPoints::find(const sys::Path& target) const {
  sys::Path real = resolve(target);
  return sys::stat_path(real) ? std::optional(std::move(real)) : std::nullopt;
}

}  // namespace ranchshim::shim
