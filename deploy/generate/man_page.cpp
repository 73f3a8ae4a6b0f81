#include <fmt/format.h>

#include <algorithm>

#include "deploy/generate/generate.h"
#include "shim/cli/grammar.h"
#include "sys/text.h"
#include "tenants/config/keys.h"

namespace ranchshim::deploy {
namespace {

constexpr std::string_view page = R"(.TH RANCHSHIM 8 "" "ranchshim {version}" "System Administration"
.SH NAME
ranchshim \- run several Rancher, k3s or RKE2 instances on one node
.SH SYNOPSIS
.nf
{synopses}.fi
.SH DESCRIPTION
{summary}
Such an instance is called a tenant.
.SH OPTIONS
{options}.SH COMMANDS
{commands}.SH "TENANT FILE"
A tenant file is TOML. Every key is optional, and an unknown key is an error.
{keys}.SH "EXIT STATUS"
.BR run " and " exec
exit with the workload's status, or 128 plus its signal; with 124 for a workload that was given up as unhealthy
and then ended cleanly; with 125 where ranchshim itself failed or refused;
and with 126 and 127 as a shell does.
The other commands exit with 0, with 1 for a failure or a finding, and with 2 for wrong usage.
.SH FILES
.TP
.I /etc/ranchshim/NAME.toml
The tenant file that ranchshim@NAME.service runs
.TP
.I /var/lib/ranchshim/NAME
A named tenant's data, by default
.TP
.I /run/ranchshim
Live state; RANCHSHIM_RUNTIME_DIR moves it
.TP
.I PREFIX/share/doc/ranchshim
The manual, and examples
)";

std::string escaped(std::string_view text) {
  // The zero-width character keeps a leading dot or quote from being read as a request.
  std::string result = R"(\&)";
  for (const char letter : text) {
    switch (letter) {
      case '\\':
        result += R"(\e)";
        break;
      case '-':
        result += R"(\-)";
        break;
      case '\'':
        result += R"(\(aq)";
        break;
      default:
        result += letter;
    }
  }
  return result;
}

std::string spelling(const shim::OptionGrammar& option) {
  const std::string flags = fmt::format("{}", fmt::join(option.flags, ", "));
  const std::string value =
      option.choices.empty() ? option.value : fmt::format("{}", fmt::join(option.choices, "|"));
  return fmt::format(R"(\fB{}\fR{}\fI{}\fR)", escaped(flags), flags.empty() || value.empty() ? "" : " ",
                     escaped(value));
}

std::string entries(const std::vector<shim::OptionGrammar>& options) {
  std::string text;
  for (const shim::OptionGrammar& option : options) {
    text += fmt::format(".TP\n{}\n{}{}\n", spelling(option), escaped(option.summary),
                        option.variable.empty() ? "" : fmt::format("; default: ${}", option.variable));
  }
  return text;
}

std::string synopsis(const shim::CommandGrammar& command) {
  std::string text = fmt::format(R"(\fBranchshim {}\fR [\fIOPTION\fR]...)", command.name);
  for (const shim::OptionGrammar& option : command.options) {
    if (option.flags.empty() || option.required) {
      text += option.required ? " " + spelling(option) : " [" + spelling(option) + "]";
      text += option.repeats ? "..." : "";
    }
  }
  return text + (command.takes_command ? R"( \-\- \fICOMMAND\fR...)" : "") + '\n';
}

std::string section(const shim::CommandGrammar& command, const std::vector<shim::OptionGrammar>& common) {
  std::vector<shim::OptionGrammar> own = command.options;
  std::erase_if(own, [&](const shim::OptionGrammar& option) {
    return std::ranges::find(common, option.flags, &shim::OptionGrammar::flags) != common.end();
  });
  std::string text =
      fmt::format(".SS {}\n{}.\n{}.PP\n.EX\n", command.name, escaped(command.summary), entries(own));
  for (const std::string_view line : sys::split(command.examples, "\n")) {
    text += escaped(line) + '\n';
  }
  return text + ".EE\n";
}

}  // namespace

std::string man_page() {
  const shim::Grammar grammar = shim::command_line_grammar();
  std::string synopses;
  std::string commands;
  for (const shim::CommandGrammar& command : grammar.commands) {
    synopses += synopsis(command);
    commands += section(command, grammar.options);
  }
  std::string keys;
  for (const tenants::Key& key : tenants::all_keys()) {
    keys += fmt::format(".TP\n.B {}\n{}\n", key.path, escaped(key.summary));
  }
  return fmt::format(page, fmt::arg("version", grammar.version), fmt::arg("synopses", synopses),
                     fmt::arg("summary", escaped(grammar.summary)),
                     fmt::arg("options", entries(grammar.options)), fmt::arg("commands", commands),
                     fmt::arg("keys", keys));
}

}  // namespace ranchshim::deploy
