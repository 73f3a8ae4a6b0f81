#include "shim/cli/parser.h"

#include <CLI/CLI.hpp>
#include <sstream>

#include "shim/cli/command_table.h"
#include "shim/cli/grammar.h"
#include "shim/runtime/log.h"
#include "shim/runtime/print.h"
#include "sys/process.h"
#include "sys/text.h"
#include "tenants/distro/secrets.h"
#include "tenants/spec/container_volumes.h"
#include "tenants/state/exit_status.h"

namespace ranchshim::shim {
namespace {

OptionGrammar grammar_of(const CLI::Option& option) {
  OptionGrammar grammar;
  for (const std::string& name : option.get_snames()) {
    grammar.flags.push_back("-" + name);
  }
  for (const std::string& name : option.get_lnames()) {
    grammar.flags.push_back("--" + name);
  }
  // CLI11 gives "LEVEL:{debug,info}" for an option with choices.
  const std::string type = option.get_type_name();
  grammar.value = grammar.flags.empty() ? option.get_name() : type.substr(0, type.find(':'));
  if (const std::size_t brace = type.find('{'); brace != std::string::npos) {
    const auto choices = sys::split(std::string_view(type).substr(brace), "{,}");
    grammar.choices.assign(choices.begin(), choices.end());
  }
  grammar.summary = option.get_description();
  grammar.variable = option.get_envname();
  grammar.required = option.get_required();
  grammar.repeats = option.get_items_expected_max() > 1;
  return grammar;
}

std::vector<OptionGrammar> options_of(const CLI::App& app) {
  std::vector<OptionGrammar> options;
  for (const CLI::Option* option : app.get_options()) {
    // An option in no group is hidden.
    if (!option->get_group().empty()) {
      options.push_back(grammar_of(*option));
    }
  }
  return options;
}

// Adds what CLI11 does not know of to the usage line.
class WorkloadUsage : public CLI::Formatter {
 public:
  std::string make_usage(const CLI::App* app, std::string name) const override {
    return fmt::format("{} -- COMMAND...\n", sys::trim(CLI::Formatter::make_usage(app, std::move(name))));
  }
};

class CommandLine {
 public:
  explicit CommandLine(std::span<const Command> commands) : commands_(commands) {
    app_.set_version_flag("--version", "ranchshim " RANCHSHIM_VERSION);
    app_.footer(
        "Examples:\n"
        "  ranchshim run -- entrypoint.sh      as a container's entrypoint\n"
        "  ranchshim run -c acme.toml          from a tenant file\n"
        "  ranchshim COMMAND --help            more on each command");
    app_.require_subcommand(0, 1);
    add_log_options(app_);
    for (const Command& command : commands_) {
      CLI::App& parser = *app_.add_subcommand(command.name, command.summary)->group("Commands");
      parser.footer(fmt::format("Examples:\n{}", command.examples));
      actions_.push_back(command.declare(parser));
      add_log_options(parser);
      if (command.takes_command) {
        parser.formatter(std::make_shared<WorkloadUsage>());
      }
    }
  }

  int run(Words arguments) {
    // Split here, so that nothing in the workload's words is ever taken for an option of ours.
    const auto dashes = std::find(arguments.begin(), arguments.end(), "--");
    const bool has_dashes = dashes != arguments.end();
    const Words workload(has_dashes ? dashes + 1 : dashes, arguments.end());
    Words reversed(std::make_reverse_iterator(dashes), arguments.rend());
    try {
      app_.parse(reversed);
    } catch (const CLI::Success& request) {
      std::ostringstream text;
      app_.exit(request, text);
      print(text.str());
      return tenants::exit_status::success;
    } catch (const CLI::ParseError& error) {
      return usage_error(explain(error));
    }
    if (chosen() == nullptr) {
      return usage_error("no command was given");
    }
    if (has_dashes && !chosen()->takes_command) {
      return usage_error(fmt::format("{} takes nothing after \"--\"", chosen()->name));
    }
    log::configure(log_level_, log_format_ == "json" ? log::Format::json : log::Format::text);
    return actions_.at(static_cast<std::size_t>(chosen() - commands_.data()))(workload);
  }

  [[nodiscard]] int status_for(int launcher_status) const {
    return chosen() != nullptr && chosen()->runs_a_workload ? tenants::exit_status::refused : launcher_status;
  }

  [[nodiscard]] Grammar grammar() const {
    Grammar grammar{RANCHSHIM_VERSION, app_.get_description(), options_of(app_), {}};
    for (const Command& command : commands_) {
      grammar.commands.push_back({command.name, command.summary, command.examples,
                                  options_of(*app_.get_subcommand(command.name)), command.takes_command});
    }
    return grammar;
  }

 private:
  void add_log_options(CLI::App& app) {
    app.add_option("--log-level", log_level_, "How much to log; default: info")
        ->check(CLI::IsMember({"debug", "info", "warn", "error"}))
        ->type_name("LEVEL");
    app.add_option("--log-format", log_format_, "How to log; default: text")
        ->check(CLI::IsMember({"text", "json"}))
        ->type_name("FORMAT");
  }

  [[nodiscard]] const Command* chosen() const {
    const auto found = std::find_if(commands_.begin(), commands_.end(), [&](const Command& command) {
      return app_.got_subcommand(command.name);
    });
    return found == commands_.end() ? nullptr : &*found;
  }

  [[nodiscard]] std::string explain(const CLI::ParseError& error) const {
    const Words extras = app_.remaining(true);
    // CLI11 lists them backwards, which would part a secret from its flag.
    if (const Words shown = tenants::hide_secret_arguments(extras);
        shown != extras && extras.front().starts_with('-')) {
      return fmt::format("unexpected arguments: {}", fmt::join(shown, " "));
    }
    if (extras.empty() || extras.front().starts_with('-')) {
      return error.what();
    }
    if (chosen() != nullptr) {
      return fmt::format("unexpected argument \"{}\"{}", extras.front(),
                         chosen()->takes_command ? ": put \"--\" before the command" : "");
    }
    std::vector<std::string_view> names;
    std::transform(commands_.begin(), commands_.end(), std::back_inserter(names),
                   [](const Command& command) { return command.name; });
    return fmt::format(R"(unknown command "{}"; did you mean "{}"?)", extras.front(),
                       sys::nearest(extras.front(), names));
  }

  [[nodiscard]] int usage_error(const std::string& message) const {
    log::error(sys::Error(message, chosen() == nullptr
                                       ? "see ranchshim --help"
                                       : fmt::format("see ranchshim {} --help", chosen()->name)));
    return status_for(tenants::exit_status::usage);
  }

  CLI::App app_{
      "Gives each Rancher, k3s or RKE2 instance on a node its own network, ports, cgroups and data.",
      "ranchshim"};
  std::span<const Command> commands_;
  std::vector<Action> actions_;  // in the order of `commands_`
  std::string log_level_ = "info";
  std::string log_format_ = "text";
};

// Declaring every command to CLI11 would be a noticeable part of a launch.
std::span<const Command> commands_for(const Words& arguments) {
  const std::span<const Command> all = all_commands();
  const auto named = std::ranges::find(all, arguments.empty() ? "" : arguments.front(), &Command::name);
  return named == all.end() ? all : std::span(named, 1);
}

}  // namespace

Grammar command_line_grammar() {
  return CommandLine(all_commands()).grammar();
}

int run_command_line(std::vector<std::string> arguments) {
  CommandLine command_line(commands_for(arguments));
  try {
    sys::fill_standard_fds();
    tenants::recover_state_from_volume();
    return command_line.run(std::move(arguments));
  } catch (const tenants::CommandError& error) {
    log::error(error);
    return tenants::exit_status::of(error);
  } catch (const sys::Error& error) {
    log::error(error);
  } catch (const std::exception& error) {
    log::error(sys::Error(error.what()));
  }
  return command_line.status_for(tenants::exit_status::failure);
}

}  // namespace ranchshim::shim
