#include "shim/launch/preflight.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "tenants/plan/adoption.h"
#include "tenants/plan/command.h"
#include "tenants/storage/data_dir.h"
#include "tenants/storage/vetting.h"

namespace ranchshim::shim {
namespace {

struct Capability {
  unsigned number;
  std::string_view name;
};

constexpr std::array<Capability, 2> needed{
    {{CAP_SYS_ADMIN, "CAP_SYS_ADMIN"}, {CAP_NET_ADMIN, "CAP_NET_ADMIN"}}};

}  // namespace

void require_privilege() {
  constexpr const char* hint =
      "run it with sudo, or in a privileged container (docker run --privileged; securityContext.privileged: "
      "true)";
  if (::geteuid() != 0) {
    throw sys::Error("cannot make namespaces: ranchshim is not running as root", hint, EPERM);
  }
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  sys::check(::syscall(SYS_capget, &header, sets.data()), "read our capabilities");
  for (const Capability& capability : needed) {
    if ((sets.at(CAP_TO_INDEX(capability.number)).effective & CAP_TO_MASK(capability.number)) == 0) {
      throw sys::Error(fmt::format("cannot make namespaces: ranchshim lacks {}", capability.name), hint,
                       EPERM);
    }
  }
}

void preflight(const tenants::Plan& plan, const cgroups::Home& home) {
  require_privilege();
  // The checks below look into the data directory.
  tenants::DataDir::finish_swap(plan.mounts.data_dir);
  tenants::require_volumes(plan);
  tenants::require_workdir(plan);
  tenants::require_command(plan);
  tenants::require_not_nested(plan.mounts.data_dir);
  if (!plan.config.storage.data_dir) {
    tenants::require_no_data_elsewhere(plan.name, plan.mounts.data_dir);
  }
  tenants::require_container_storage(plan);
  home.require(plan.config.resources, plan.controllers);
}

}  // namespace ranchshim::shim
