// Checks of the launcher's cgroup, and of its fit with the workload.
#include <fmt/format.h>

#include <algorithm>

#include "cgroups/home.h"
#include "shim/doctor/checks/checks.h"
#include "sys/files.h"
#include "sys/text.h"
#include "tenants/distro/version.h"

namespace ranchshim::shim::doctor {
namespace {

bool is_on_path(std::string_view program, const tenants::Environment& environment) {
  const auto path = environment.find("PATH");
  const std::string folders = path == environment.end() ? "/bin:/usr/bin" : path->second;
  return std::ranges::any_of(sys::split(folders, ":"), [&](std::string_view folder) {
    return sys::stat_path(sys::Path(folder) / program).has_value();
  });
}

Verdict judge_fit(tenants::Version version, cgroups::Mode mode) {
  const std::string name = fmt::format("Rancher {}.{}", version.major, version.minor);
  const std::string to_v1 = "use Rancher 2.6.3 or later, or boot with systemd.unified_cgroup_hierarchy=0";
  // Before 2.5 there was no kubelet inside.
  if (mode == cgroups::Mode::v2 && version >= tenants::Version{2, 5} && version < tenants::Version{2, 6}) {
    return fail(name + " needs cgroup v1 and this node has v2: its k3s would exit with status 255", to_v1);
  }
  if (mode == cgroups::Mode::v2 && version >= tenants::Version{2, 6} && version < tenants::Version{2, 6, 3}) {
    return warn("Rancher before 2.6.3 may have a k3s too old for this node's cgroup v2", to_v1);
  }
  if (mode != cgroups::Mode::v2 && version >= tenants::Version{2, 14}) {
    return warn(
        name +
            " has a kubelet that is dropping this node's cgroup v1, and runs only as it is told to accept it",
        "boot with systemd.unified_cgroup_hierarchy=1");
  }
  return ok(fmt::format("nothing is known against {} on cgroup {}", name, to_string(mode)));
}

}  // namespace

Verdict check_cgroup_mode(const Subject& subject) {
  try {
    return ok("cgroup " + to_string(cgroups::Home::find(subject.host.mounts).mode()));
  } catch (const sys::Error& error) {
    return fail(error.what(), error.hint());
  }
}

Verdict check_cgroup_delegation(const Subject& subject) {
  const auto home = cgroups::Home::find(subject.host.mounts);
  try {
    home.require_delegation();
  } catch (const sys::Error& error) {
    return fail(error.what(), error.hint());
  }
  if (!home.needs_scope()) {
    return ok("a launcher can make cgroups beneath its own");
  }
  if (!is_on_path("systemd-run", subject.host.environment)) {
    return fail("systemd owns this cgroup, and systemd-run is not on PATH",
                "put it on PATH, or start ranchshim from a service with Delegate=yes");
  }
  return ok("systemd owns this cgroup; a launcher will ask it for a scope");
}

Verdict check_cgroup_controllers(const Subject& subject) {
  const auto home = cgroups::Home::find(subject.host.mounts);
  for (const tenants::Plan& plan : subject.plans) {
    try {
      home.require_controllers(plan.config.resources, plan.controllers);
    } catch (const sys::Error& error) {
      return fail(fmt::format("{}: {}", plan.name, error.what()), plan.config.origins.locate(error.hint()));
    }
  }
  return ok("every controller that the tenants need is available");
}

Verdict check_rancher_version(const Subject& subject) {
  std::optional<Verdict> worst;
  for (const tenants::Plan& plan : subject.plans) {
    if (const auto version = tenants::rancher_version(*plan.profile, plan.workload.environment)) {
      Verdict verdict = judge_fit(*version, cgroups::Home::find(subject.host.mounts).mode());
      if (!worst || verdict.level > worst->level) {
        worst = std::move(verdict);
      }
    }
  }
  return worst.value_or(ok("no Rancher version to compare: CATTLE_SERVER_VERSION names none here"));
}

}  // namespace ranchshim::shim::doctor
