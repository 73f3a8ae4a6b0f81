// Finds the program that a tenant's command really runs, behind an init or in a shell's string.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace ranchshim::tenants {

struct ProgramCall {
  std::vector<std::string> words;  // the program and its arguments; empty where they cannot be told
  // The index of the word of the command that a shell takes as its script. 0 where there is none.
  std::size_t script_at = 0;
};

// A script is read only where it is one command with nothing for the shell to expand.
ProgramCall find_program_call(std::span<const std::string> command);
// The command, with more arguments for the program of find_program_call().
std::vector<std::string> with_arguments(std::vector<std::string> command, std::span<const std::string> more);
// One word for a POSIX shell, whatever it holds.
std::string shell_quoted(std::string_view word);

}  // namespace ranchshim::tenants
