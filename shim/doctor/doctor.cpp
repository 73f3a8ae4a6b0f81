#include "shim/doctor/doctor.h"

#include <array>

#include "shim/doctor/checks/checks.h"
#include "shim/doctor/kernel/overlay_trial.h"
#include "shim/runtime/log.h"

namespace ranchshim::shim::doctor {
namespace {

enum class When { on_request, at_each_launch };

struct CheckRow {
  std::string_view id;
  Verdict (*make)(const Subject&);
  When when = When::on_request;
  // Whether this launch gives the check's finding as a warning.
  bool (*concerns)(const Subject&) = nullptr;
};

bool cannot_load_modules(const Subject& subject) {
  return std::ranges::any_of(subject.dry_runs, has_only_legacy_iptables);
}

// Elsewhere a mesh is unlikely, and a launch too short to spend time on one.
bool is_kubernetes_or_in_pod(const Subject& subject) {
  return subject.runs_kubernetes() || subject.host.environment.contains("KUBERNETES_SERVICE_HOST");
}

// A launch finds out about privileges, cgroups and forwarding by itself.
constexpr auto checks = std::to_array<CheckRow>({
    {"privileges", check_privileges},
    {"namespaces", check_namespaces, When::at_each_launch},
    {"cgroup-mode", check_cgroup_mode},
    {"cgroup-delegation", check_cgroup_delegation},
    {"cgroup-controllers", check_cgroup_controllers},
    {"rancher-version", check_rancher_version, When::at_each_launch},
    {"network-modules", check_network_modules},
    {"kubernetes-modules", check_kubernetes_modules, When::on_request, cannot_load_modules},
    {"legacy-iptables", check_legacy_iptables, When::on_request, cannot_load_modules},
    {"kmsg", check_kmsg, When::at_each_launch},
    {"inotify-free", check_inotify_free, When::at_each_launch},
    {"inotify-instances", check_inotify_instances},
    {"inotify-watches", check_inotify_watches},
    {"conntrack", check_conntrack},
    {"neighbours", check_neighbours},
    {"pids", check_pids},
    {"open-files", check_open_files},
    {"keys", check_keys},
    {"memory", check_memory},
    {"data-filesystem", check_data_filesystem},
    {"data-space", check_data_space},
    {"data-fsync", check_data_fsync},
    {"pool", check_pool},
    {"port-ranges", check_port_ranges},
    {"forwarding", check_forwarding},
    {"forward-drop", check_forward_drop},
    {"mesh-redirect", check_mesh_redirect, When::on_request, is_kubernetes_or_in_pod},
    {"nm-cloud-setup", check_nm_cloud_setup},
    {"network-manager", check_network_manager},
    {"selinux", check_selinux, When::at_each_launch},
    {"leftovers", check_leftovers},
});

// One check's trouble hides no other's result.
Verdict make(const CheckRow& check, const Subject& subject) {
  try {
    return check.make(subject);
  } catch (const sys::Error& error) {
    const bool denied = error.code() == EACCES || error.code() == EPERM;
    return not_checked(error.what(), denied ? needs_root().remedy : error.hint());
  } catch (const std::filesystem::filesystem_error& error) {
    return not_checked(error.what(), {});
  }
}

std::optional<sys::Error> snapshot_fault(const tenants::DryRun& tenant) {
  try {
    const auto& folder = needs_of(tenant).snapshot_folder;
    return folder ? try_overlay_snapshots(*folder) : std::nullopt;
  } catch (const sys::Error& error) {
    // A full or read-only volume has a clearer report further on.
    log::debug("{}", error.what());
    return std::nullopt;
  }
}

}  // namespace

std::vector<CheckResult> examine(const Subject& subject) {
  std::vector<CheckResult> findings;
  findings.reserve(checks.size());
  for (const CheckRow& check : checks) {
    findings.push_back({check.id, make(check, subject)});
  }
  return findings;
}

void require_fit_host(const tenants::DryRun& tenant, const tenants::Host& host) {
  const Subject subject{host, {&tenant, 1}};
  for (const CheckRow& check : checks) {
    if (check.when != When::at_each_launch) {
      continue;
    }
    if (const Verdict verdict = make(check, subject); verdict.level == Level::fail) {
      throw sys::Error(verdict.message, verdict.remedy);
    }
  }
  // One that has run may be of use without pods, and gets a warning.
  if (const auto fault = tenant.reservation.record ? std::nullopt : snapshot_fault(tenant)) {
    throw sys::Error(*fault);
  }
}

void warn_of_host(const tenants::DryRun& tenant, const tenants::Host& host) {
  if (const auto fault = tenant.reservation.record ? snapshot_fault(tenant) : std::nullopt) {
    log::warn(*fault);
  }
  const Subject subject{host, {&tenant, 1}};
  for (const CheckRow& check : checks) {
    if (check.concerns == nullptr || !check.concerns(subject)) {
      continue;
    }
    if (const Verdict verdict = make(check, subject); verdict.checked && verdict.level != Level::ok) {
      log::write(log::Level::warn, verdict.message, verdict.remedy);
    }
  }
}

}  // namespace ranchshim::shim::doctor
