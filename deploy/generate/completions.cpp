#include <fmt/format.h>

#include "deploy/generate/generate.h"
#include "shim/cli/grammar.h"
#include "tenants/config/keys.h"

namespace ranchshim::deploy {
namespace {

using shim::OptionGrammar;

constexpr std::string_view list_tenants = "ranchshim list 2>/dev/null | awk 'NR > 1 { print $1 }'";

constexpr std::string_view bash_script = R"sh(# bash completion for ranchshim

_ranchshim_tenants() {{
    {tenants}
}}

_ranchshim_words() {{
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}}

_ranchshim() {{
    local cur prev words cword split index command=''
    _init_completion -s || return
    for ((index = 1; index < cword; index++)); do
        if [[ ${{words[index]}} == -- ]]; then
            _command_offset $((index + 1))
            return
        fi
        if [[ -z $command && ${{words[index]}} == @({names}) ]]; then
            command=${{words[index]}}
        fi
    done
    case $command:$prev:$cur in
{cases}    esac
}}

complete -F _ranchshim ranchshim
)sh";

constexpr std::string_view zsh_script = R"sh(#compdef ranchshim

_ranchshim_tenants() {{
    compadd -- $({tenants})
}}

local context state state_descr line dashes=${{words[(i)--]}}
local -A opt_args
local -a subcommands=({commands}
)
if ((dashes < CURRENT)); then
    shift $dashes words
    ((CURRENT -= dashes))
    _normal
    return
fi
_arguments{options} \
    '1:command:{{_describe command subcommands}}' \
    '*::argument:->argument'
[[ $state == argument ]] || return
case $words[1] in
{cases}esac
)sh";

// How each shell completes an option's value. Empty where there is nothing to offer.
struct Completer {
  std::string bash;
  std::string zsh;
};

Completer completer_for(const OptionGrammar& option) {
  if (!option.choices.empty()) {
    const std::string words = fmt::format("{}", fmt::join(option.choices, " "));
    return {fmt::format("_ranchshim_words '{}'", words), fmt::format("({})", words)};
  }
  if (option.value == "KEY=VALUE") {
    std::string keys;
    for (const tenants::Key& key : tenants::all_keys()) {
      keys += fmt::format(" {}=", key.path);
    }
    return {fmt::format("compopt -o nospace; _ranchshim_words '{}'", keys),
            fmt::format(R"({{compadd -Q -S ""{}}})", keys)};
  }
  if (option.value == "NAME" && option.flags.empty()) {
    return {R"sh(_ranchshim_words "$(_ranchshim_tenants)")sh", "_ranchshim_tenants"};
  }
  if (option.value == "DIR") {
    return {"_filedir -d", "_files -/"};
  }
  if (option.value == "FILE" || option.value == "PATH") {
    return {"_filedir", "_files"};
  }
  return {};
}

std::string bash_case(std::string_view pattern, std::string_view action) {
  return fmt::format("        {}) {} ;;\n", pattern, action);
}

// The first match wins: an option's value, then a flag, then an argument.
std::string bash_cases(std::string_view command, const std::vector<OptionGrammar>& options) {
  std::string values;
  std::string flags;
  std::string arguments;
  for (const OptionGrammar& option : options) {
    for (const std::string& flag : option.flags) {
      flags += " " + flag;
      if (!option.value.empty()) {
        values += bash_case(fmt::format("{}:{}:*", command, flag), completer_for(option).bash);
      }
    }
    if (option.flags.empty()) {
      arguments = bash_case(fmt::format("{}:*", command), completer_for(option).bash);
    }
  }
  return values + bash_case(fmt::format("{}:*:-*", command), fmt::format("_ranchshim_words '{}'", flags)) +
         arguments;
}

// For use between single quotes, where zsh's own brackets and colons must not be met.
std::string zsh_text(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    if (std::string_view(R"([]:\)").find(letter) != std::string_view::npos) {
      result += '\\';
    }
    result += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  }
  return result;
}

std::string zsh_specs(const std::vector<OptionGrammar>& options) {
  std::string specs;
  for (const OptionGrammar& option : options) {
    const std::string_view repeats = option.repeats ? "*" : "";
    const std::string value =
        option.value.empty() ? "" : fmt::format(":{}:{}", option.value, completer_for(option).zsh);
    if (option.flags.empty()) {
      specs += fmt::format(" \\\n        '{}{}'", repeats, value);
    }
    for (const std::string& flag : option.flags) {
      specs += fmt::format(" \\\n        '{}{}[{}]{}'", repeats, flag, zsh_text(option.summary), value);
    }
  }
  return specs;
}

}  // namespace

std::string bash_completion() {
  const shim::Grammar grammar = shim::command_line_grammar();
  std::vector<std::string> names;
  std::string cases = bash_cases("", grammar.options);
  for (const shim::CommandGrammar& command : grammar.commands) {
    names.push_back(command.name);
    cases += bash_cases(command.name, command.options);
  }
  cases += bash_case(":*", fmt::format("_ranchshim_words '{}'", fmt::join(names, " ")));
  return fmt::format(bash_script, fmt::arg("tenants", list_tenants), fmt::arg("names", fmt::join(names, "|")),
                     fmt::arg("cases", cases));
}

std::string zsh_completion() {
  const shim::Grammar grammar = shim::command_line_grammar();
  std::string commands;
  std::string cases;
  for (const shim::CommandGrammar& command : grammar.commands) {
    commands += fmt::format("\n    '{}:{}'", command.name, zsh_text(command.summary));
    cases += fmt::format("    {}) _arguments{} ;;\n", command.name, zsh_specs(command.options));
  }
  return fmt::format(zsh_script, fmt::arg("tenants", list_tenants), fmt::arg("commands", commands),
                     fmt::arg("options", zsh_specs(grammar.options)), fmt::arg("cases", cases));
}

}  // namespace ranchshim::deploy
