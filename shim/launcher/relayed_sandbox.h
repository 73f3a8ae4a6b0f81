// A sandbox with the relay of its output. Both can outlast a run, and take the next one.
#pragma once

#include <map>
#include <memory>

#include "shim/launcher/output_relay.h"
#include "shim/sandbox/sandbox.h"

namespace ranchshim::shim {

class RelayedSandbox {
 public:
  RelayedSandbox(sys::Loop& loop, const SandboxResources& held, tenants::RunSpec spec,
                 Sandbox::Listener listener);

  // That of the latest start, with the changes since.
  [[nodiscard]] const tenants::RunSpec& spec() const { return spec_; }
  [[nodiscard]] Sandbox& sandbox() { return sandbox_; }
  [[nodiscard]] const Sandbox& sandbox() const { return sandbox_; }
  // Null for the profile "none".
  [[nodiscard]] OutputRelay* output() const { return output_.get(); }

  // What `next` has that only a new sandbox could give it, in a few words.
  [[nodiscard]] std::optional<std::string> find_misfit(const tenants::RunSpec& next) const;
  // The node's k3s or RKE2, where the sandbox still shows the file that it has replaced.
  [[nodiscard]] std::optional<sys::Path> find_replaced_program() const;
  // The kernel would answer a memory limit below what is in use with the OOM killer.
  void require_room(const cgroups::Limits& limits) const;
  void start_again(tenants::RunSpec next, Sandbox::Listener listener);

  // Takes the limits, the health checks and the stop timeout from `wanted`. On a failure nothing has changed.
  void update(const tenants::RunSpec& wanted);
  // Once the workload has started: until then a full tenant has a little more room.
  void enforce_disk_limit() const { set_disk_limit(spec_); }
  // An empty list is taken for a file that is being rewritten.
  void use_resolvers(const std::vector<netns::IpAddress>& resolvers);

 private:
  using FileIds = std::map<sys::Path, std::pair<dev_t, ino_t>>;

  // The files that the sandbox goes on showing after they are replaced on the node.
  static FileIds pinned_files(const tenants::RunSpec& spec);

  [[nodiscard]] bool lacks_room(const cgroups::Limits& limits) const;
  [[nodiscard]] bool needs_first_quota(const tenants::RunSpec& next) const;
  void set_other_limits(const tenants::RunSpec& spec) const;
  void set_disk_limit(const tenants::RunSpec& spec) const;

  const cgroups::Home& home_;
  const sys::Dir& data_dir_;
  tenants::RunSpec spec_;
  FileIds pinned_;
  std::unique_ptr<OutputRelay> output_;
  Sandbox sandbox_;
};

}  // namespace ranchshim::shim
