// A command's result, on stdout.
#pragma once

#include <unistd.h>

#include <string_view>

#include "sys/fd.h"

namespace ranchshim::shim {

// Throws where stdout cannot take it.
inline void print(std::string_view text) {
  sys::write_all(STDOUT_FILENO, text, "to stdout");
}

}  // namespace ranchshim::shim
