#include "shim/cli/commands/commands.h"
#include "shim/runtime/print.h"
#include "shim/runtime/table.h"
#include "tenants/distro/cluster_record.h"
#include "tenants/distro/volume.h"
#include "tenants/state/exit_status.h"
#include "tenants/state/registry.h"

namespace ranchshim::shim {
namespace {

std::string status_table(std::span<const tenants::Status> statuses) {
  Table table;
  table.add({"NAME", "STATE", "PID", "ADDRESS", "RESTARTS", "DATA", "VERSION", "PORTS"});
  for (const tenants::Status& status : statuses) {
    std::vector<std::string> ports;
    std::transform(status.ports.begin(), status.ports.end(), std::back_inserter(ports), describe_port);
    table.add({status.name, std::string(to_string(status.state)),
               status.pid ? std::to_string(*status.pid) : "-", to_string(status.address),
               std::to_string(status.restarts), status.data_dir, status.version.value_or("-"),
               ports.empty() ? "-" : fmt::to_string(fmt::join(ports, ", "))});
  }
  return table.render();
}

}  // namespace

int list(const ListOptions& options) {
  std::vector<tenants::Status> tenants = tenants::all_tenants();
  for (tenants::Status& tenant : tenants) {
    tenant.version = tenants::last_version(tenant.data_dir);
    tenant.etcd_dir = options.json ? tenants::datastore_in(tenant.data_dir).etcd : std::nullopt;
  }
  print(options.json ? to_json(tenants) : status_table(tenants));
  return tenants::exit_status::success;
}

}  // namespace ranchshim::shim
