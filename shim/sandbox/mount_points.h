// Finds, or makes, the places to mount on.
#pragma once

#include <optional>
#include <vector>

#include "shim/sandbox/user_namespace.h"
#include "sys/path.h"

namespace ranchshim::shim {

// The image's own symlinks are followed, dangling ones too: /etc/resolv.conf often points into a /run that is
// now empty. Those in a tenant's directories are not, or it could have us create files anywhere.
class MountPoints {
 public:
  enum class Type { directory, file };

  explicit MountPoints(const UserNamespace* users) : users_(users) {}

  // The real path of `target`, which is created if it is missing.
  [[nodiscard]] sys::Path make(const sys::Path& target, Type type) const;
  [[nodiscard]] std::optional<sys::Path> find(const sys::Path& target) const;
  // From here on, what lies beneath this real path is the tenant's.
  void distrust(const sys::Path& directory) { tenant_directories_.push_back(directory); }

 private:
  [[nodiscard]] sys::Path resolve(const sys::Path& target) const;

  const UserNamespace* users_;
  std::vector<sys::Path> tenant_directories_;
};

}  // namespace ranchshim::shim
