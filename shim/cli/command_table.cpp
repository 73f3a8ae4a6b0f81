#include "shim/cli/command_table.h"

#include <CLI/CLI.hpp>

#include "shim/cli/commands/commands.h"

namespace ranchshim::shim {
namespace {

void add_name(CLI::App& app, std::optional<std::string>& name) {
  app.add_option("NAME", name, "The tenant; may be left out where there is one")->type_name("");
}

void add_data_dir(CLI::App& app, std::optional<std::string>& data_dir) {
  app.add_option("--data-dir", data_dir, "The tenant's data directory")->type_name("DIR");
}

void add_json(CLI::App& app, bool& json) {
  app.add_flag("--json", json, "Print JSON, for scripts");
}

CLI::Option* add_assignments(CLI::App& app, const char* flag, std::vector<std::string>& assignments,
                             const char* summary) {
  return app.add_option(flag, assignments, summary)->type_name("KEY=VALUE")->allow_extra_args(false);
}

Action declare_run(CLI::App& app) {
  auto options = std::make_shared<RunOptions>();
  app.add_option("-c,--config", options->file, "The tenant file")
      ->type_name("FILE")
      ->envname("RANCHSHIM_CONFIG");
  app.add_option("--name", options->name, "The tenant's name")->type_name("NAME");
  add_data_dir(app, options->data_dir);
  add_assignments(app, "--set", options->assignments, "Override a key of the tenant file; may be repeated");
  add_assignments(app, "--default", options->defaults,
                  "Set a key unless the tenant file does; may be repeated");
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
  app.add_option("-n,--tail", options->tail, "Begin with the last N lines")
      ->check(CLI::Range(0, 1'000'000'000).description(""))
      ->type_name("N");
  app.add_flag("-t,--timestamps", options->timestamps, "Put the time, in UTC, before each line");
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

Action declare_create(CLI::App& app) {
  auto options = std::make_shared<CreateOptions>();
  app.add_option("NAME", options->name, "The new tenant")->type_name("")->required();
  add_assignments(app, "--set", options->assignments, "A key for its tenant file; may be repeated");
  app.add_option("--dir", options->directory, "Where to write the file; default: /etc/ranchshim")
      ->type_name("DIR");
  return [options](const Words& command) { return create(*options, command); };
}

Action declare_start(CLI::App& app) {
  auto options = std::make_shared<StartOptions>();
  add_name(app, options->name);
  return [options](const Words&) { return start(*options); };
}

Action declare_restart(CLI::App& app) {
  auto options = std::make_shared<RestartOptions>();
  add_name(app, options->name);
  app.add_flag("--fresh", options->fresh, "Make new namespaces, which restarts its pods too");
  return [options](const Words&) { return restart(*options); };
}

Action declare_reload(CLI::App& app) {
  auto options = std::make_shared<ReloadOptions>();
  app.add_option("NAME", options->name, "The tenant; default: every one")->type_name("");
  return [options](const Words&) { return reload(*options); };
}

Action declare_update(CLI::App& app) {
  auto options = std::make_shared<UpdateOptions>();
  add_name(app, options->name);
  add_assignments(app, "--set", options->assignments, "A limit, or none to lift it; may be repeated")
      ->required();
  return [options](const Words&) { return update(*options); };
}

Action declare_stats(CLI::App& app) {
  auto options = std::make_shared<StatsOptions>();
  add_json(app, options->json);
  app.add_flag("--prometheus", options->prometheus, "Print every tenant's metrics, for a textfile collector")
      ->excludes("--json");
  return [options](const Words&) { return stats(*options); };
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
  app.add_option("--to", options->to, "The .tar.zst to write, or a directory for it; - is stdout")
      ->type_name("FILE")
      ->required();
  app.add_option("--keep", options->keep,
                 "Then delete all but the tenant's N latest backups in that directory")
      ->check(CLI::Range(1U, 1'000'000U).description(""))
      ->type_name("N");
  app.add_flag("--all", options->all, "Back up every tenant, into that directory")
      ->excludes("NAME", "--data-dir");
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
     declare_run, true, true},
    {"up", "Run every tenant of some files, in the foreground; SIGHUP reads them again",
     "  ranchshim up /etc/ranchshim\n"
     "  ranchshim up acme.toml globex.toml --max-log-size 8Mi",
     declare_up},
    {"create", "Write a tenant file, start the tenant, and wait until it is ready; the default is k3s server",
     "  ranchshim create acme\n"
     "  ranchshim create acme --set resources.memory=2Gi -- k3s server --cluster-init",
     declare_create, true},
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
    {"stats", "Show what the tenants use; on a terminal, until Ctrl-C",
     "  ranchshim stats\n"
     "  ranchshim stats --json | jq '.[] | {name, memory_bytes}'\n"
     "  ranchshim stats --prometheus > ranchshim.prom",
     declare_stats},
    {"exec", "Run a command inside a tenant",
     "  ranchshim exec acme -- sh\n"
     "  ranchshim exec -- kubectl get nodes",
     declare_exec, true, true},
    {"logs", "Print the output of a tenant that up runs, or ran",
     "  ranchshim logs acme --tail 20 --timestamps\n"
     "  ranchshim logs acme -f",
     declare_logs},
    {"start", "Start a stopped tenant through up or systemd, and wait until it is ready",
     "  ranchshim start acme", declare_start},
    {"restart", "Restart a tenant's k3s, RKE2 or Rancher while its pods keep running",
     "  ranchshim restart acme\n"
     "  ranchshim restart acme --fresh",
     declare_restart},
    {"reload", "Apply the changes in tenant files, file by file",
     "  ranchshim reload\n"
     "  ranchshim reload acme",
     declare_reload},
    {"update", "Change a running tenant's limits at once",
     "  ranchshim update acme --set resources.memory=4Gi --set resources.cpu=2\n"
     "  ranchshim update acme --set resources.pids=none",
     declare_update},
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
     "  ranchshim backup acme --to /srv/backups/acme.tar.zst\n"
     "  ranchshim backup --all --to /srv/backups --keep 7\n"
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

}  // namespace

std::span<const Command> all_commands() {
  return commands;
}

}  // namespace ranchshim::shim
