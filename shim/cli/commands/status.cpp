#include "shim/cli/commands/commands.h"
#include "shim/runtime/log.h"
#include "shim/runtime/print.h"
#include "shim/runtime/table.h"
#include "tenants/distro/cluster_record.h"
#include "tenants/distro/volume.h"
#include "tenants/state/exit_status.h"
#include "tenants/state/registry.h"

namespace ranchshim::shim {
namespace {

std::string describe(const tenants::Status& tenant) {
  Table table;
  table.add({"Name:", tenant.name});
  table.add({"State:", std::string(to_string(tenant.state))});
  if (tenant.waiting) {
    table.add({"Waiting:", tenant.waiting->detail});
  }
  if (tenant.waiting && !tenant.waiting->remedy.empty()) {
    table.add({"Remedy:", tenant.waiting->remedy});
  }
  if (tenant.launcher_pid) {
    table.add({"Launcher:", fmt::format("pid {}", *tenant.launcher_pid)});
  }
  if (tenant.pid) {
    table.add({"Init:", fmt::format("pid {}", *tenant.pid)});
  }
  table.add({"Hostname:", tenant.hostname});
  table.add({"Address:", to_string(tenant.address)});
  if (tenant.range) {
    table.add({"Port range:", to_string(*tenant.range)});
  }
  for (const netns::Publication& port : tenant.ports) {
    table.add({"Port:", fmt::format("{} {}", port.name, describe_port(port))});
  }
  table.add({"Profile:", tenant.profile});
  if (tenant.version) {
    table.add({"Version:", *tenant.version});
  }
  table.add({"Data:", tenant.data_dir});
  if (tenant.etcd_dir) {
    table.add({"etcd data:", *tenant.etcd_dir});
  }
  table.add({"Restarts:", std::to_string(tenant.restarts)});
  if (const auto& last = tenant.last_exit) {
    table.add({"Last exit:", fmt::format("{} ({}): {}", last->status, to_string(last->cause), last->detail)});
    if (!last->time.empty()) {
      table.add({"Ended at:", last->time});
    }
    if (!last->remedy.empty()) {
      table.add({"Hint:", last->remedy});
    }
  }
  return table.render();
}

}  // namespace

int status(const StatusOptions& options) {
  tenants::Status tenant = tenants::find_tenant(options.name, options.data_dir);
  tenant.version = tenants::last_version(tenant.data_dir);
  tenant.etcd_dir = tenants::datastore_in(tenant.data_dir).etcd;
  if (tenants::has_unseen_launcher(tenant)) {
    log::write(log::Level::warn, "no launcher here runs it, but its data directory is in use",
               "if it runs in another container, ask there");
  }
  print(options.json ? to_json(tenant) : describe(tenant));
  return tenants::exit_status::success;
}

}  // namespace ranchshim::shim
