// What a Kubernetes profile adds to one run, from the files, limits and version of that moment.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cgroups/limits.h"
#include "tenants/distro/cluster_record.h"
#include "tenants/distro/reset_guard.h"
#include "tenants/distro/run_settings.h"
#include "tenants/distro/shared_programs.h"
#include "tenants/distro/tenant_view.h"

namespace ranchshim::tenants {

// A file of the tenant's that is copied to a folder of the launcher's.
struct ExportedFile {
  sys::Path inside;
  sys::Path folder;
};

// For the supervisor, and for `check`. The sandbox needs none of it.
struct ClusterSpec {
  Profile places;
  // Whether it has failed if it exits unasked, even with 0.
  bool runs_until_stopped = false;
  // Made beside the health checks until they pass or the tenant is ready. Readiness does not wait for them.
  std::vector<Check> repairs{};
  EtcdReset reset{};
  std::optional<ExportedFile> kubeconfig{};
  std::optional<sys::Path> program{};     // k3s or RKE2 itself, by the launcher's path
  std::optional<ClusterRecord> record{};  // to save before the start

  std::vector<UserFile> user_files{};
  std::vector<SettingsFile> settings_files{};
  bool has_settings_as_flags = false;
  std::vector<std::string> overridden{};  // a sentence for each setting that was left out
  std::vector<std::string> pending{};     // the settings that wait for a range to be picked
};

// The names of the processes that run a tenant's pods.
struct ContainerRuntime {
  std::string daemon{};
  std::string shim_prefix{};  // a shim outlives TERM, and its daemon
};

struct ClusterRun {
  ClusterSpec spec;
  Workload workload;
  MountPlan mounts;
  std::vector<GeneratedFile> files{};
  Environment exec_environment{};
  ContainerRuntime runtime{};
  std::vector<sys::Path> stale_files{};
  std::vector<netns::Subnet> inner_subnets{};
  std::vector<Check> checks{};
  std::vector<Check> start_checks{};
  std::vector<Finding> notices{};
};

// Throws where a setting differs from `pinned`.
ClusterRun specify_cluster(TenantInputs inputs, const PinnedSettings& pinned, const cgroups::Ceiling& ceiling,
                           const SettingsTarget& target, const std::optional<SharedPrograms>& programs);

// The cluster and service ranges of a tenant whose settings are out of sight.
std::vector<netns::Subnet> default_inner_subnets();

// The k3s file whose programs the tenant would share with others.
std::optional<sys::Path> program_to_share(const TenantInputs& inputs);

struct VersionCommand {
  std::vector<std::string> words;
  MountPlan mounts;
  // A script of that name may ignore its arguments and start a server.
  bool is_script = false;
};

// Nothing where the tenant has no k3s or RKE2 that can be found.
std::optional<VersionCommand> version_command(TenantInputs inputs);

}  // namespace ranchshim::tenants
