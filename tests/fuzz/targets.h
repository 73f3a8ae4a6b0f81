// The parsers that the project wrote, each with what must hold for any input.
#pragma once

#include <span>
#include <string_view>

namespace ranchshim::fuzz {

struct Target {
  std::string_view name;  // also of its folder in seeds/
  // Whether the input was accepted. Throws std::logic_error where a property does not hold.
  bool (*examine)(std::string_view input);
};

std::span<const Target> targets();

}  // namespace ranchshim::fuzz
