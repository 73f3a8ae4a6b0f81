#include "tenants/spec/policy.h"

#include <algorithm>

#include "sys/files.h"
#include "sys/machine.h"

namespace ranchshim::tenants {
namespace {

// A start keeps a CPU busy, so a slot for each would leave none to the tenants that are serving.
std::uint32_t default_slots() {
  return static_cast<std::uint32_t>(std::max<std::uint64_t>(sys::online_cpus() / 2, 1));
}

// A volume is a mount of its own, and not a tmpfs that was made for this container alone.
bool is_on_a_volume(const sys::Path& dir, const sys::MountTable& mounts) {
  const sys::MountEntry* const mount = sys::mount_holding(mounts, dir);
  return mount != nullptr && mount->point != "/" && !(mount->type == "tmpfs" && mount->root == "/");
}

sys::Path gate_dir(const Config& config, const Host& host) {
  return config.gate.dir.value_or(host.runtime_dir / "gate");
}

}  // namespace

Policy policy_of(const Config& config, const Host& host, const Profile& profile) {
  const GateConfig& gate = config.gate;
  const bool checks_memory = gate.checks_memory.value_or(profile.is_kubernetes());
  return {.restart = {.restart = config.lifecycle.restart.value_or(host.one_of_many ? Restart::on_failure
                                                                                    : Restart::never),
                      .restarts_after_exit_0 =
                          !config.lifecycle.restart && host.environment.contains("NOTIFY_SOCKET"),
                      .backoff_max = config.lifecycle.backoff_max,
                      .leaves_first_start_to_systemd =
                          !host.one_of_many && host.environment.contains("NOTIFY_SOCKET")},
          .gate = {.dir = gate_dir(config, host),
                   .slots = gate.slots ? *gate.slots : default_slots(),
                   .spacing = gate.spacing,
                   .hold = gate.hold,
                   .checks_memory = checks_memory},
          .samples_load = checks_memory || profile.is_kubernetes()};
}

std::optional<Finding> judge_gate(const Config& config, const Host& host) {
  const sys::Path dir = gate_dir(config, host);
  if (!host.in_container || host.one_of_many || is_on_a_volume(sys::real_path(dir), host.mounts)) {
    return std::nullopt;
  }
  return Finding{
      fmt::format("starts are not coordinated with other containers: {} is not a shared volume", dir),
      "mount one directory of the node there in each of them, such as the hostPath /run/ranchshim/gate"};
}

}  // namespace ranchshim::tenants
