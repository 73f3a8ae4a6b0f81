// Makes foreign text safe to show, so that it can neither steer a terminal nor forge a log line.
#pragma once

#include <string>
#include <string_view>

namespace ranchshim::sys {

// Passes well-formed UTF-8 that is no control character, and spells out every other byte.
std::string printable(std::string_view text);

// The same for a stream, in which line ends and tabs pass too. The text may be cut anywhere between two
// calls.
class TerminalText {
 public:
  std::string convert(std::string_view text);
  // What is left of a character that was never completed.
  std::string finish();

 private:
  std::string begun_;
};

}  // namespace ranchshim::sys
