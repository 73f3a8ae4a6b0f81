// A tenant's user namespace. Init builds the filesystem as the host's root and only then enters it, which
// makes the kernel lock every mount so far: the tenant cannot lift a cover or make a volume writable.
#pragma once

#include <functional>
#include <span>

#include "sys/channel.h"
#include "tenants/config/config.h"
#include "tenants/state/id_range.h"

namespace ranchshim::shim {

class UserNamespace {
 public:
  // For the launcher. Also makes the network, UTS and IPC namespaces, which must belong to this one.
  explicit UserNamespace(tenants::IdRange ids);

  // The host's id for the tenant's root, as a user and as a group.
  [[nodiscard]] uid_t root() const { return ids_.first; }
  [[nodiscard]] sys::Fd network() const { return sys::Fd::duplicate(network_.get()); }
  // So that /dev/stdout and its like can be opened inside. Named files and terminals keep their owners.
  void share_pipes(std::span<const int> streams) const;

  // The rest is for init, in this order.
  void join_owned_namespaces() const;
  // These two put an idmapped copy on top of the mount at `place`.
  void map_data(const sys::Path& place, const sys::Path& data_dir) const;
  void map_volume(const sys::Path& place, const tenants::Volume& volume) const;
  // Runs `create` as the tenant's root where `path` is to be among the tenant's files. An idmapped mount
  // takes no file from the host's root.
  void create_at(const sys::Path& path, const std::function<void()>& create) const;
  // Returns in a new process: the tenant's root, and PID 1 of a namespace that it owns, so that hostPID pods
  // can mount /proc. The old one stays as its parent, out of the tenant's sight, and ends with it.
  void become_root(const sys::Channel& launcher) const;

 private:
  [[nodiscard]] int try_map(const sys::Path& place) const;

  tenants::IdRange ids_;
  sys::Fd user_;
  sys::Fd network_;
  sys::Fd uts_;
  sys::Fd ipc_;
};

}  // namespace ranchshim::shim
