// Asks a tenant's k3s or RKE2 for its version. The program is the tenant's, so it runs in a sandbox.
#pragma once

#include <optional>

#include "shim/sandbox/sandbox.h"

namespace ranchshim::shim {

class VersionQuery {
 public:
  // Nothing where there was no answer in time. It may destroy the query.
  using Completion = std::function<void(const std::optional<tenants::Version>&)>;

  // In a sandbox of its own, for which no other may exist.
  VersionQuery(sys::Loop& loop, const SandboxResources& held, const tenants::RunSpec& spec,
               Completion on_done);
  // As a command in the sandbox that the tenant has. A `replacement` is the program to ask, where the sandbox
  // still shows an older one.
  VersionQuery(sys::Loop& loop, const Sandbox& running, const tenants::RunSpec& spec,
               const std::optional<sys::Path>& replacement, Completion on_done);

  // For the caller that reaps all children.
  void take(const sys::Reaped& child);

 private:
  void finish();

  Completion on_done_;
  sys::Fd output_;
  std::optional<Sandbox> sandbox_;
  std::optional<sys::Channel> session_;
  std::optional<sys::Watch> session_watch_;
  sys::Timer deadline_;
};

}  // namespace ranchshim::shim
