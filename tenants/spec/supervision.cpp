#include "tenants/spec/supervision.h"

#include <algorithm>

#include "sys/files.h"
#include "sys/machine.h"
#include "tenants/spec/checks.h"
#include "tenants/spec/plan.h"

namespace ranchshim::tenants {
namespace {

constexpr std::uint32_t default_failures = 3;
// Nobody asked for a profile's check, and it fails while etcd stalls. It must outlast what the relaxed
// leader election survives, or it would bring back the very restarts that that prevents.
constexpr std::uint32_t default_profile_failures = 18;

constexpr std::chrono::seconds repair_timeout{30};

HealthPlan plan_health(const Plan& plan) {
  const HealthConfig& config = plan.config.health;
  return {.checks = config.checks ? *config.checks : profile_checks(plan),
          .start_checks = config.checks ? std::vector<Check>{} : profile_start_checks(plan),
          .period = config.period,
          .timeout = config.timeout,
          .failures = config.failures.value_or(config.checks ? default_failures : default_profile_failures)};
}

// A start keeps a CPU busy, so a slot for each would leave none to the tenants that are serving.
std::uint32_t default_slots() {
  return static_cast<std::uint32_t>(std::max<std::uint64_t>(sys::online_cpus() / 2, 1));
}

// A volume is a mount of its own, and not a tmpfs that was made for this container alone.
bool is_on_a_volume(const sys::Path& dir, const sys::MountTable& mounts) {
  const sys::MountEntry* const mount = sys::mount_holding(mounts, dir);
  return mount != nullptr && mount->point != "/" && !(mount->type == "tmpfs" && mount->root == "/");
}

}  // namespace

void plan_supervision(Plan& plan, const Host& host) {
  const GateConfig& gate = plan.config.gate;
  plan.supervision = {
      .health = plan_health(plan),
      .repairs = {.checks = profile_repairs(plan), .start_checks = {}, .timeout = repair_timeout},
      .restart =
          plan.config.lifecycle.restart.value_or(host.one_of_many ? Restart::on_failure : Restart::never),
      .runs_until_stopped = runs_until_stopped(*plan.profile, plan.workload.command) &&
                            !plan.kubernetes.settings.is_on("cluster-reset"),
      .restarts_after_exit_0 = !plan.config.lifecycle.restart && host.environment.contains("NOTIFY_SOCKET"),
      .gate = {.dir = gate.dir.value_or(host.runtime_dir / "gate"),
               .slots = gate.slots ? *gate.slots : default_slots(),
               .spacing = gate.spacing,
               .hold = gate.hold,
               .checks_memory = gate.checks_memory.value_or(plan.profile->is_kubernetes())}};

  const sys::Path& dir = plan.supervision.gate.dir;
  if (host.in_container && !host.one_of_many && !is_on_a_volume(sys::real_path(dir), host.mounts)) {
    plan.notices.push_back(
        {fmt::format("starts are not coordinated with other containers: {} is not a shared volume", dir),
         "mount one directory of the node there in each of them, such as the hostPath /run/ranchshim/gate"});
  }
}

}  // namespace ranchshim::tenants
