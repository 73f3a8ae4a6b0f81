// Runs another program, such as systemctl, to its end.
#pragma once

#include <string>
#include <vector>

namespace ranchshim::shim {

struct ProgramResult {
  int status = 0;
  std::string output;  // both streams

  // What it said, or else its status.
  [[nodiscard]] std::string complaint() const;
};

// It is looked for on PATH.
ProgramResult run_program(const std::vector<std::string>& command);

}  // namespace ranchshim::shim
