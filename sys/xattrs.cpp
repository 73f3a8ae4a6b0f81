#include "sys/xattrs.h"

#include <sys/xattr.h>

#include "sys/text.h"

namespace ranchshim::sys {
namespace {

// The calls have no *at form, and the f* forms refuse the only descriptor that a symlink can have.
std::string path_through(const Dir& dir, const std::string& name) {
  return fmt::format("/proc/self/fd/{}/{}", dir.fd(), name);
}

// `call` fills a buffer, or tells the size that it needs when given none.
template <typename Call>
std::string fetch(const Dir& dir, const std::string& name, const Call& call) {
  std::string bytes;
  ssize_t size = call(nullptr, 0);
  if (size > 0) {
    bytes.resize(static_cast<std::size_t>(size));
    size = call(bytes.data(), bytes.size());
  }
  if (size < 0 && errno == ENOTSUP) {
    return {};
  }
  check(size, "read the extended attributes of {}/{}", dir.path(), name);
  bytes.resize(static_cast<std::size_t>(size));
  return bytes;
}

}  // namespace

Xattrs read_xattrs(const Dir& dir, const std::string& name) {
  const std::string path = path_through(dir, name);
  const std::string keys = fetch(
      dir, name, [&](char* buffer, std::size_t size) { return ::llistxattr(path.c_str(), buffer, size); });
  Xattrs xattrs;
  for (const std::string_view listed : split(keys, std::string_view("\0", 1))) {
    const std::string key(listed);
    xattrs[key] = fetch(dir, name, [&](char* buffer, std::size_t size) {
      return ::lgetxattr(path.c_str(), key.c_str(), buffer, size);
    });
  }
  return xattrs;
}

void write_xattrs(const Dir& dir, const std::string& name, const Xattrs& xattrs) {
  for (const auto& [key, value] : xattrs) {
    const int result =
        ::lsetxattr(path_through(dir, name).c_str(), key.c_str(), value.data(), value.size(), 0);
    // A label belongs to its node's policy. Where this node refuses it, the file keeps the one it was given.
    if (key != "security.selinux") {
      check(result, "set the extended attribute {} of {}/{}", key, dir.path(), name);
    }
  }
}

}  // namespace ranchshim::sys
