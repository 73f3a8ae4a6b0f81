// PID 1 of a tenant. It sets the tenant up from inside, starts the workload, reaps orphans and passes
// signals on. It also starts every `exec` command, which so has the workload's confinement by inheritance.
#pragma once

#include <sys/resource.h>

#include <vector>

#include "cgroups/tree.h"
#include "shim/init/user_namespace.h"
#include "sys/channel.h"
#include "tenants/plan/generated.h"

namespace ranchshim::shim {

struct InitSetup {
  const tenants::Plan& plan;
  const cgroups::Tree& tree;
  const UserNamespace* users;  // null: the tenant's root is the host's
  std::vector<tenants::GeneratedFile> generated_files;
  std::vector<tenants::GeneratedFile> shadow_files;
  rlimit file_limit;
};

// Those that launcher and init pass on to the workload, and SIGCHLD.
std::vector<int> handled_signals();

// Returns once the workload has ended and nothing else is left, or the launcher is gone.
int run_init(const InitSetup& setup, const sys::Channel& launcher);

}  // namespace ranchshim::shim
