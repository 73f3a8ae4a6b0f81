#include "shim/cli.h"

#include <CLI/CLI.hpp>
#include <functional>
#include <sstream>

#include "shim/commands/commands.h"
#include "shim/exit_status.h"
#include "shim/grammar.h"
#include "shim/output/log.h"
#include "shim/output/table.h"
#include "sys/process.h"
#include "sys/text.h"

namespace ranchshim::shim {
namespace {

using Words = std::vector<std::string>;
// Runs a parsed command, given the words after "--".
using Action = std::function<int(const Words&)>;

struct Command {
  const char* name;
  const char* summary;
  const char* examples;
  Action (*declare)(CLI::App&);
  // Such a command takes "-- COMMAND..." and exits with its status, so its own failures are 125.
  bool runs_a_workload = false;
};

void add_name(CLI::App& app, std::optional<std::string>& name) {
  app.add_option("NAME", name, "The tenant; may be left out where there is one")->type_name("");
}

void add_data_dir(CLI::App& app, std::optional<std::string>& data_dir) {
  app.add_option("--data-dir", data_dir, "The tenant's data directory")->type_name("DIR");
}

void add_json(CLI::App& app, bool& json) {
  app.add_flag("--json", json, "Print JSON, for scripts");
}

Action declare_run(CLI::App& app) {
  auto options = std::make_shared<RunOptions>();
  app.add_option("-c,--config", options->file, "The tenant file")
      ->type_name("FILE")
      ->envname("RANCHSHIM_CONFIG");
  app.add_option("--name", options->name, "The tenant's name")->type_name("NAME");
  add_data_dir(app, options->data_dir);
  app.add_option("--set", options->assignments, "Override a key of the tenant file; may be repeated")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  app.add_flag("--for-up", options->for_up)->group("");  // hidden: only `up` passes it
  return [options](const Words& command) { return run(*options, command); };
}

Action declare_up(CLI::App& app) {
  auto options = std::make_shared<UpOptions>();
  app.add_option("PATH", options->paths, "Tenant files, or directories of them")->type_name("")->required();
  app.add_option("--max-log-size", options->max_log_size,
                 "How much output to keep for each tenant; default: 32Mi")
      ->type_name("SIZE");
  return [options](const Words&) { return up(*options); };
}

Action declare_logs(CLI::App& app) {
  auto options = std::make_shared<LogsOptions>();
  add_name(app, options->name);
  add_data_dir(app, options->data_dir);
  app.add_flag("-f,--follow", options->follow, "Keep printing, across restarts");
  return [options](const Words&) { return logs(*options); };
}

Action declare_check(CLI::App& app) {
  auto options = std::make_shared<CheckOptions>();
  app.add_option("PATH", options->paths, "Tenant files, or directories of them")->type_name("")->required();
  add_json(app, options->json);
  return [options](const Words&) { return check(*options); };
}

Action declare_doctor(CLI::App& app) {
  auto options = std::make_shared<DoctorOptions>();
  app.add_option("PATH", options->paths, "Tenant files to budget for, or directories of them")->type_name("");
  app.add_option("--tenants", options->tenants, "How many tenants to budget for")
      ->check(CLI::Range(1U, 1'000'000U).description(""))
      ->type_name("N");
  add_json(app, options->json);
  return [options](const Words&) { return examine_node(*options); };
}

Action declare_install(CLI::App& app) {
  auto options = std::make_shared<InstallOptions>();
  app.add_option("DIR", options->directory, "Where to copy it; made if missing")->type_name("")->required();
  return [options](const Words&) { return install(*options); };
}

Action declare_list(CLI::App& app) {
  auto options = std::make_shared<ListOptions>();
  add_json(app, options->json);
  return [options](const Words&) { return list(*options); };
}

Action declare_status(CLI::App& app) {
  auto options = std::make_shared<StatusOptions>();
  add_name(app, options->name);
  add_data_dir(app, options->data_dir);
  add_json(app, options->json);
  return [options](const Words&) { return status(*options); };
}

Action declare_exec(CLI::App& app) {
  auto options = std::make_shared<ExecOptions>();
  add_name(app, options->name);
  return [options](const Words& command) { return exec(*options, command); };
}

Action declare_stop(CLI::App& app) {
  auto options = std::make_shared<StopOptions>();
  add_name(app, options->name);
  return [options](const Words&) { return stop(*options); };
}

Action declare_kubeconfig(CLI::App& app) {
  auto options = std::make_shared<KubeconfigOptions>();
  add_name(app, options->name);
  app.add_option("--server", options->server, "How clients reach this node; default: its own address")
      ->type_name("HOST[:PORT]");
  return [options](const Words&) { return kubeconfig(*options); };
}

Action declare_certs(CLI::App& app) {
  auto options = std::make_shared<CertsOptions>();
  add_name(app, options->name);
  add_data_dir(app, options->data_dir);
  add_json(app, options->json);
  return [options](const Words&) { return certs(*options); };
}

Action declare_backup(CLI::App& app) {
  auto options = std::make_shared<BackupOptions>();
  add_name(app, options->name);
  add_data_dir(app, options->data_dir);
  app.add_option("--to", options->to, "The .tar.zst to write; - is stdout")->type_name("FILE")->required();
  app.add_flag("--stop", options->stop, "Stop a running workload for the copy, then start it again");
  return [options](const Words&) { return backup(*options); };
}

Action declare_restore(CLI::App& app) {
  auto options = std::make_shared<RestoreOptions>();
  app.add_option("NAME", options->name, "The tenant; default: the name in the backup")->type_name("");
  add_data_dir(app, options->data_dir);
  app.add_option("--from", options->from, "The backup to read; - is stdin")->type_name("FILE")->required();
  app.add_flag("--replace", options->replace, "Delete the data that is there, once the backup is verified");
  return [options](const Words&) { return restore(*options); };
}

Action declare_remove(CLI::App& app) {
  auto options = std::make_shared<RemoveOptions>();
  app.add_option("NAME", options->name, "The tenant")->type_name("")->required();
  add_data_dir(app, options->data_dir);
  app.add_flag("-y,--yes", options->yes, "Do not ask");
  return [options](const Words&) { return remove(*options); };
}

constexpr auto commands = std::to_array<Command>({
    {"run", "Run a tenant in the foreground",
     "  ranchshim run -- entrypoint.sh\n"
     "  ranchshim run -c /etc/ranchshim/acme.toml\n"
     "  ranchshim run --name acme --set resources.memory=2Gi -- k3s server",
     declare_run, true},
    {"up", "Run every tenant of some files, in the foreground; SIGHUP reads them again",
     "  ranchshim up /etc/ranchshim\n"
     "  ranchshim up acme.toml globex.toml --max-log-size 8Mi",
     declare_up},
    {"check", "Validate tenant files, also against each other, and print their plans",
     "  ranchshim check acme.toml\n"
     "  ranchshim check /etc/ranchshim --json",
     declare_check},
    {"doctor", "Check that this node can carry the tenants; it changes nothing",
     "  ranchshim doctor\n"
     "  ranchshim doctor --tenants 20\n"
     "  ranchshim doctor /etc/ranchshim --json",
     declare_doctor},
    {"list", "List the tenants on this node",
     "  ranchshim list\n"
     "  ranchshim list --json | jq -r '.[].name'",
     declare_list},
    {"status", "Show one tenant",
     "  ranchshim status acme\n"
     "  ranchshim status --data-dir /srv/acme --json",
     declare_status},
    {"exec", "Run a command inside a tenant",
     "  ranchshim exec acme -- sh\n"
     "  ranchshim exec -- kubectl get nodes",
     declare_exec, true},
    {"logs", "Print the output of a tenant that up runs, or ran",
     "  ranchshim logs acme | tail\n"
     "  ranchshim logs acme -f",
     declare_logs},
    {"stop", "Stop a tenant, and wait until it is gone", "  ranchshim stop acme", declare_stop},
    {"kubeconfig", "Print a running tenant's admin kubeconfig, for use from outside",
     "  ranchshim kubeconfig acme > acme.yaml\n"
     "  ranchshim kubeconfig acme --server acme.example.com",
     declare_kubeconfig},
    {"certs", "Show a tenant's certificates, and which of them need renewing",
     "  ranchshim certs acme\n"
     "  ranchshim certs --data-dir /srv/acme --json",
     declare_certs},
    {"backup", "Write a tenant's data and identity to one .tar.zst",
     "  ranchshim backup acme --to /srv/backups/acme.tar.zst --stop\n"
     "  ranchshim backup --stop --to - | ssh vault 'cat >acme.tar.zst'",
     declare_backup},
    {"restore", "Verify a backup, and make it a stopped tenant's data",
     "  ranchshim restore --from acme.tar.zst\n"
     "  ranchshim restore acme --from acme.tar.zst --data-dir /srv/acme --replace",
     declare_restore},
    {"remove", "Delete a stopped tenant's data",
     "  ranchshim remove acme\n"
     "  ranchshim remove acme --data-dir /srv/acme --yes",
     declare_remove},
    {"install", "Copy the bundle, which runs from /opt/ranchshim in any image",
     "  ranchshim install /target\n"
     "  build/ranchshim install /opt/ranchshim",
     declare_install},
});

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
  CommandLine() {
    app_.set_version_flag("--version", "ranchshim " RANCHSHIM_VERSION);
    app_.footer(
        "Examples:\n"
        "  ranchshim run -- entrypoint.sh      as a container's entrypoint\n"
        "  ranchshim run -c acme.toml          from a tenant file\n"
        "  ranchshim COMMAND --help            more on each command");
    app_.require_subcommand(0, 1);
    add_log_options(app_);
    for (const Command& command : commands) {
      CLI::App& parser = *app_.add_subcommand(command.name, command.summary)->group("Commands");
      parser.footer(fmt::format("Examples:\n{}", command.examples));
      actions_.push_back(command.declare(parser));
      add_log_options(parser);
      if (command.runs_a_workload) {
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
      return exit_status::success;
    } catch (const CLI::ParseError& error) {
      return usage_error(explain(error));
    }
    if (chosen() == nullptr) {
      return usage_error("no command was given");
    }
    if (has_dashes && !chosen()->runs_a_workload) {
      return usage_error(fmt::format("{} takes nothing after \"--\"", chosen()->name));
    }
    log::configure(log_level_, log_format_ == "json" ? log::Format::json : log::Format::text);
    return actions_.at(static_cast<std::size_t>(chosen() - commands.data()))(workload);
  }

  [[nodiscard]] int status_for(int own_status) const {
    return chosen() != nullptr && chosen()->runs_a_workload ? exit_status::refused : own_status;
  }

  [[nodiscard]] Grammar grammar() const {
    Grammar grammar{RANCHSHIM_VERSION, app_.get_description(), options_of(app_), {}};
    for (const Command& command : commands) {
      grammar.commands.push_back({command.name, command.summary, command.examples,
                                  options_of(*app_.get_subcommand(command.name)), command.runs_a_workload});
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
    const auto* const found = std::find_if(commands.begin(), commands.end(), [&](const Command& command) {
      return app_.got_subcommand(command.name);
    });
    return found == commands.end() ? nullptr : found;
  }

  [[nodiscard]] std::string explain(const CLI::ParseError& error) const {
    const Words extras = app_.remaining(true);
    if (extras.empty() || extras.front().starts_with('-')) {
      return error.what();
    }
    if (chosen() != nullptr) {
      return fmt::format("unexpected argument \"{}\"{}", extras.front(),
                         chosen()->runs_a_workload ? ": put \"--\" before the command" : "");
    }
    std::vector<std::string_view> names;
    std::transform(commands.begin(), commands.end(), std::back_inserter(names),
                   [](const Command& command) { return command.name; });
    return fmt::format(R"(unknown command "{}"; did you mean "{}"?)", extras.front(),
                       sys::nearest(extras.front(), names));
  }

  [[nodiscard]] int usage_error(const std::string& message) const {
    log::error(sys::Error(message, chosen() == nullptr
                                       ? "see ranchshim --help"
                                       : fmt::format("see ranchshim {} --help", chosen()->name)));
    return status_for(exit_status::usage);
  }

  CLI::App app_{
      "Gives each Rancher, k3s or RKE2 instance on a node its own network, ports, cgroups and data.",
      "ranchshim"};
  std::vector<Action> actions_;  // in the order of `commands`
  std::string log_level_ = "info";
  std::string log_format_ = "text";
};

}  // namespace

Grammar command_line_grammar() {
  return CommandLine().grammar();
}

int run_command_line(std::vector<std::string> arguments) {
  CommandLine command_line;
  try {
    sys::fill_standard_fds();
    return command_line.run(std::move(arguments));
  } catch (const tenants::CommandError& error) {
    log::error(error);
    return exit_status::of(error);
  } catch (const sys::Error& error) {
    log::error(error);
  } catch (const std::exception& error) {
    log::error(sys::Error(error.what()));
  }
  return command_line.status_for(exit_status::failure);
}

}  // namespace ranchshim::shim
