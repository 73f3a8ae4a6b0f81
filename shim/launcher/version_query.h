// Asks a tenant's k3s or RKE2 for its version. The program is the tenant's, so it runs in a sandbox like any
// other run's.
#pragma once

#include <optional>

#include "shim/sandbox/sandbox.h"

namespace ranchshim::shim {

class VersionQuery {
 public:
  VersionQuery(sys::Loop& loop, const SandboxResources& held, const tenants::RunSpec& spec);

  [[nodiscard]] pid_t pid() const { return sandbox_.pid(); }
  // For the caller that has reaped init. Nothing where there was no answer in time.
  std::optional<tenants::Version> conclude(sys::ExitStatus init_status);

 private:
  sys::Fd output_;
  Sandbox sandbox_;
  sys::Timer deadline_;
};

}  // namespace ranchshim::shim
