// How a launcher queues and restarts its tenant, with every default settled.
#pragma once

#include <cstdint>
#include <optional>

#include "tenants/distro/profile.h"
#include "tenants/finding.h"
#include "tenants/spec/host.h"

namespace ranchshim::tenants {

struct GatePolicy {
  sys::Path dir;
  std::uint32_t slots = 0;
  sys::Duration spacing{};
  sys::Duration hold{};
  bool checks_memory = false;
};

struct RestartPolicy {
  Restart restart = Restart::never;
  // systemd takes an unasked exit with 0 for a success, so under it the launcher restarts the tenant itself.
  bool restarts_after_exit_0 = false;
  sys::Duration backoff_max{};
  // A unit that is never ready would hold up `systemctl start`, and the boot, for as long as we try.
  bool leaves_first_start_to_systemd = false;
};

struct Policy {
  RestartPolicy restart;
  GatePolicy gate;
  bool samples_load = false;
};

Policy policy_of(const Config& config, const Host& host, const Profile& profile);

// A warning for a container whose gate no other container can see.
std::optional<Finding> judge_gate(const Config& config, const Host& host);

}  // namespace ranchshim::tenants
