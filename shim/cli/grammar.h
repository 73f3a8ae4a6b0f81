// The command line as plain data, from which the man page and the completions are made.
#pragma once

#include <string>
#include <vector>

namespace ranchshim::shim {

struct OptionGrammar {
  std::vector<std::string> flags;  // "-c", "--config"; none for a positional argument
  std::string value;               // "FILE"; empty for a switch
  std::vector<std::string> choices;
  std::string summary;
  std::string variable;  // of the environment, which stands in for the option
  bool required = false;
  bool repeats = false;
};

struct CommandGrammar {
  std::string name;
  std::string summary;
  std::string examples;
  std::vector<OptionGrammar> options;
  bool takes_command = false;
};

struct Grammar {
  std::string version;
  std::string summary;
  std::vector<OptionGrammar> options;
  std::vector<CommandGrammar> commands;
};

Grammar command_line_grammar();

}  // namespace ranchshim::shim
