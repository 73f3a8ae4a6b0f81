// What `restore` was asked to do.
#pragma once

#include <optional>
#include <string>

namespace ranchshim::shim {

struct RestoreOptions {
  std::optional<std::string> name;
  std::optional<std::string> data_dir;
  std::string from;
  bool replace = false;
};

}  // namespace ranchshim::shim
