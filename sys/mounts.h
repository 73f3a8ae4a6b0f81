// mount(2) and its relatives, with errors that name their object. They are meant for a mount
// namespace of one's own, whose end undoes them.
#pragma once

#include <string>

#include "sys/path.h"

namespace ranchshim::sys {

void mount_filesystem(const std::string& type, const Path& target, unsigned long flags,
                      const std::string& options = {});
// With every mount beneath the source.
void bind_tree(const Path& source, const Path& target);
void move_mount(const Path& from, const Path& to);
// For this one mount. Its other flags are kept.
void make_read_only(const Path& target);
// `flags` is one of MS_SLAVE, MS_SHARED, MS_PRIVATE and MS_UNBINDABLE, with or without MS_REC.
void set_propagation(const Path& target, unsigned long flags);
// Detaches every mount stacked on `target`, with all beneath them. There need not be any.
void detach_mounts(const Path& target);
// Makes the mount at `new_root` the root, and detaches the old one.
void switch_root(const Path& new_root);

}  // namespace ranchshim::sys
