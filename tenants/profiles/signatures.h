// Reading the logs of k3s and its components for the reason of a death.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ranchshim::tenants {

struct LogVerdict {
  std::string line;
  bool is_fatal = false;
  std::string_view problem;  // empty where the line matches no known signature
  std::string_view remedy;
};

// The last fatal line of a log, with a known signature in it or shortly before it. Where there is none, the
// last of its final lines that has a known signature: newer components log an error and exit, and some
// failures loop instead of ending.
std::optional<LogVerdict> judge_log(std::string_view log);

}  // namespace ranchshim::tenants
