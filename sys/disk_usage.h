// How much of its disk a tree of files takes.
#pragma once

#include "sys/directory.h"
#include "sys/units.h"

namespace ranchshim::sys {

// As du counts it. What vanishes or cannot be read meanwhile is left out.
Bytes disk_usage(const Dir& top);

}  // namespace ranchshim::sys
