#include "tenants/distro/command_line.h"

#include <array>
#include <optional>
#include <utility>

#include "sys/path.h"
#include "sys/text.h"

namespace ranchshim::tenants {
namespace {

constexpr std::array<std::string_view, 4> shells{"sh", "bash", "dash", "ash"};
// Programs that only run the rest of their command line.
constexpr std::array<std::string_view, 5> wrappers{"tini", "catatonit", "dumb-init", "env", "exec"};

bool is_one_of(const std::string& word, std::span<const std::string_view> names) {
  return std::ranges::find(names, sys::Path(word).filename().native()) != names.end();
}

bool is_flag_or_assignment(const std::string& word) {
  return word.starts_with('-') || word.find('=') != std::string::npos;
}

// Nothing where the shell would do more than take the quotes away.
std::optional<std::vector<std::string>> split_plain_script(std::string_view script) {
  constexpr std::string_view special = "|&;<>()$`*?[{~#\n";
  std::vector<std::string> words;
  bool is_in_word = false;
  char quote = 0;
  const auto word = [&]() -> std::string& {
    return std::exchange(is_in_word, true) ? words.back() : words.emplace_back();
  };
  for (std::size_t at = 0; at < script.size(); ++at) {
    const char letter = script[at];
    if (quote != 0 && letter == quote) {
      quote = 0;
    } else if (letter == '\\' && quote != '\'') {
      if (quote != 0 || ++at == script.size()) {
        return std::nullopt;
      }
      if (script[at] != '\n') {
        word() += script[at];
      }
    } else if (quote == 0 ? special.find(letter) != std::string_view::npos
                          : quote == '"' && (letter == '$' || letter == '`')) {
      return std::nullopt;
    } else if (quote == 0 && (letter == '\'' || letter == '"')) {
      quote = letter;
      word();
    } else if (quote == 0 && (letter == ' ' || letter == '\t')) {
      is_in_word = false;
    } else {
      word() += letter;
    }
  }
  return quote == 0 ? std::optional(std::move(words)) : std::nullopt;
}

bool takes_script(const std::string& flag) {
  return flag.starts_with('-') && !flag.starts_with("--") && flag.find('c') != std::string::npos;
}

}  // namespace

ProgramCall find_program_call(std::span<const std::string> command) {
  auto word = command.begin();
  while (word != command.end() && (is_one_of(*word, wrappers) || is_one_of(*word, shells))) {
    const auto next = std::find_if_not(word + 1, command.end(), [&](const std::string& each) {
      return is_one_of(*word, shells) ? each.starts_with('-') || each == "pipefail"
                                      : is_flag_or_assignment(each);
    });
    if (is_one_of(*word, shells) && next != command.end() && std::any_of(word + 1, next, takes_script)) {
      const auto words = split_plain_script(sys::trim(*next)).value_or(std::vector<std::string>{});
      const ProgramCall inner =
          find_program_call({std::ranges::find_if_not(words, is_flag_or_assignment), words.end()});
      return {inner.script_at == 0 ? inner.words : std::vector<std::string>{},
              static_cast<std::size_t>(next - command.begin())};
    }
    word = next;
  }
  return {{word, command.end()}};
}

std::vector<std::string> with_arguments(std::vector<std::string> command, std::span<const std::string> more) {
  const std::size_t script_at = find_program_call(command).script_at;
  for (const std::string& argument : more) {
    if (script_at == 0) {
      command.push_back(argument);
    } else {
      command[script_at] = fmt::format("{} {}", sys::trim(command[script_at]), shell_quoted(argument));
    }
  }
  return command;
}

std::string shell_quoted(std::string_view word) {
  std::string quoted = "'";
  for (const char letter : word) {
    quoted += letter == '\'' ? std::string_view("'\\''") : std::string_view(&letter, 1);
  }
  return quoted + "'";
}

}  // namespace ranchshim::tenants
