// PID 1 of a tenant. It sets the tenant up from inside, starts the workload, reaps orphans and passes
// signals on. It also starts every `exec` command, which so has the workload's confinement by inheritance.
#pragma once

#include <sys/resource.h>

#include <array>
#include <vector>

#include "cgroups/tree.h"
#include "shim/sandbox/user_namespace.h"
#include "sys/channel.h"
#include "tenants/spec/run_spec.h"
#include "tenants/state/data_dir.h"

namespace ranchshim::shim {

// What a workload gets as its stdout and stderr. Where one is -1, it keeps the launcher's.
using OutputFds = std::array<int, 2>;
inline constexpr OutputFds inherited_output{-1, -1};

struct InitSetup {
  const tenants::DataDir& data_dir;
  const cgroups::Tree& tree;
  const UserNamespace* users;  // null: the tenant's root is the host's
  const tenants::RunSpec& spec;
  OutputFds output;
  rlimit file_limit;
};

// Those that launcher and init pass on to the workload, and SIGCHLD.
std::vector<int> handled_signals();

// Returns once the workload has ended and nothing else is left to wait for, or the launcher is gone.
int run_init(const InitSetup& setup, const sys::Channel& launcher);

}  // namespace ranchshim::shim
