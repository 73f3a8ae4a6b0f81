#include "shim/commands/commands.h"
#include "shim/exit_status.h"
#include "shim/output/table.h"
#include "shim/state/registry.h"

namespace ranchshim::shim {

int list(const ListOptions& options) {
  std::vector<Status> tenants = all_tenants();
  if (options.json) {
    std::ranges::for_each(tenants, &Status::find_etcd);
  }
  print(options.json ? to_json(tenants) : status_table(tenants));
  return exit_status::success;
}

}  // namespace ranchshim::shim
