// Makes a tenant's output safe to show on a terminal.
#pragma once

#include <string>
#include <string_view>

namespace ranchshim::shim {

// Passes line ends, tabs and well-formed UTF-8 that is no control, and spells out every other byte. The
// text may be cut anywhere between two calls.
class TerminalText {
 public:
  std::string convert(std::string_view text);
  // What is left of a character that was never completed.
  std::string finish();

 private:
  std::string begun_;
};

}  // namespace ranchshim::shim
