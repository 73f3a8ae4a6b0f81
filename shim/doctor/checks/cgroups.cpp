// Checks of the launcher's cgroup, and of its fit with the workload.
#include <fmt/format.h>

#include <algorithm>

#include "cgroups/home.h"
#include "shim/doctor/checks/checks.h"
#include "sys/files.h"
#include "sys/text.h"

namespace ranchshim::shim::doctor {
namespace {

bool is_on_path(std::string_view program, const tenants::Environment& environment) {
  const auto path = environment.find("PATH");
  const std::string folders = path == environment.end() ? "/bin:/usr/bin" : path->second;
  return std::ranges::any_of(sys::split(folders, ":"), [&](std::string_view folder) {
    return sys::stat_path(sys::Path(folder) / program).has_value();
  });
}

Verdict judge_fit(const tenants::Version& rancher, cgroups::Mode mode) {
  if (const auto finding = tenants::judge_cgroup_mode(rancher, mode)) {
    return {finding->refuses ? Level::fail : Level::warn, finding->message, finding->hint};
  }
  return ok(fmt::format("nothing is known against Rancher {}.{} on cgroup {}", rancher.major, rancher.minor,
                        to_string(mode)));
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
  for (const tenants::DryRun& tenant : subject.dry_runs) {
    try {
      home.require_controllers(tenant.config.resources, needs_of(tenant).controllers);
    } catch (const sys::Error& error) {
      return fail(fmt::format("{}: {}", tenant.reservation.name, error.what()),
                  tenant.config.origins.locate(error.hint(), error.key()));
    }
  }
  return ok("every controller that the tenants need is available");
}

Verdict check_rancher_version(const Subject& subject) {
  std::optional<Verdict> worst;
  for (const tenants::DryRun& tenant : subject.dry_runs) {
    if (const auto version = needs_of(tenant).rancher_version) {
      Verdict verdict = judge_fit(*version, cgroups::Home::find(subject.host.mounts).mode());
      if (!worst || verdict.level > worst->level) {
        worst = std::move(verdict);
      }
    }
  }
  return worst.value_or(ok("no Rancher version to compare: CATTLE_SERVER_VERSION names none here"));
}

}  // namespace ranchshim::shim::doctor
