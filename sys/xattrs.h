// Extended attributes, which also carry ACLs and file capabilities. No symlink is followed.
#pragma once

#include <map>
#include <string>

#include "sys/directory.h"

namespace ranchshim::sys {

using Xattrs = std::map<std::string, std::string>;

// `name` is one entry of `dir`, or "." for the directory itself.
Xattrs read_xattrs(const Dir& dir, const std::string& name);
// Sets these and leaves any others.
void write_xattrs(const Dir& dir, const std::string& name, const Xattrs& xattrs);

}  // namespace ranchshim::sys
