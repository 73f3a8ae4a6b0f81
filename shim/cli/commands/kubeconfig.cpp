#include "shim/cli/commands/commands.h"
#include "shim/runtime/log.h"
#include "shim/runtime/print.h"
#include "tenants/distro/admin_kubeconfig.h"
#include "tenants/state/exit_status.h"
#include "tenants/state/registry.h"

namespace ranchshim::shim {

int kubeconfig(const KubeconfigOptions& options) {
  const tenants::Status tenant = tenants::find_running_tenant(options.name);
  log::set_tenant(tenant.name);
  print(tenants::read_admin_kubeconfig(tenant, options.server));
  return tenants::exit_status::success;
}

}  // namespace ranchshim::shim
