// What a tenant's kernel objects are called. The names come from its address, which is unique where its
// name need not be.
#pragma once

#include <fmt/core.h>

#include <string>

#include "netns/address.h"

namespace ranchshim::netns {

// Network managers lay claim to eth* and ve-*.
inline constexpr const char* link_prefix = "rshim";
inline constexpr const char* table_prefix = "ranchshim-";

inline std::string link_name(Address address) {
  return fmt::format("{}{:08x}", link_prefix, address.bits);
}

inline std::string table_name(Address address) {
  return table_prefix + to_string(address);
}

}  // namespace ranchshim::netns
