#include "tenants/distro/environment.h"

#include <array>

#include "sys/machine.h"
#include "sys/text.h"
#include "tenants/distro/abilities.h"

namespace ranchshim::tenants {
namespace {

bool is_set(const Environment& environment, const std::string& name) {
  const auto found = environment.find(name);
  return found != environment.end() && !found->second.empty();
}

// The limits lie above the root of the tenant's cgroup namespace, where Go cannot see them.
void limit_go_threads(const cgroups::Ceiling& ceiling, Environment& environment) {
  const std::uint64_t threads = ceiling.cpu ? (ceiling.cpu->count + 999) / 1000 : 0;
  if (threads > 0 && threads < sys::online_cpus()) {
    environment.emplace("GOMAXPROCS", std::to_string(threads));
  }
}

// Each program reads the same value, and containerd and the pods need room beside them. Below what a program
// holds when idle, Go would only collect without end. docs/performance.md has the measurements.
std::uint64_t go_memory_limit_in_mebibytes(sys::Bytes limit, bool is_rancher) {
  const std::uint64_t whole = limit.count >> 20U;
  const std::uint64_t for_go = whole - std::min(whole, std::max<std::uint64_t>(whole * 2 / 5, 660));
  // Rancher and its k3s each have a large heap.
  return is_rancher ? std::max<std::uint64_t>(for_go / 2, 768) : std::max<std::uint64_t>(for_go, 400);
}

// Go lets its heap double between collections, whatever the limit.
void limit_go_memory(const TenantView& tenant, const cgroups::Ceiling& ceiling,
                     const std::optional<Version>& version, Environment& environment) {
  if (!ceiling.memory || environment.contains("GOMEMLIMIT") || environment.contains("GOGC")) {
    return;
  }
  const bool is_rancher = !tenant.profile->passes_arguments;
  const sys::Bytes usual = usual_working_set(*tenant.profile, rancher_version(*tenant.profile, environment));
  if (Abilities::of(*tenant.profile, version).knows_gomemlimit) {
    environment["GOMEMLIMIT"] =
        fmt::format("{}MiB", go_memory_limit_in_mebibytes(*ceiling.memory, is_rancher));
  } else if (ceiling.memory->count < 2 * usual.count) {
    // Rancher's start is short of CPU as it is.
    environment["GOGC"] = is_rancher ? "50" : "25";
  }
}

// Rancher and k3s hold these leases under the hostname, so a restart takes its own over at once. Under a new
// hostname it would have to wait the old one out.
void lengthen_server_leases(const TenantView& tenant, Environment& environment) {
  const Environment longer{{"CATTLE_ELECTION_LEASE_DURATION", "180s"},
                           {"CATTLE_ELECTION_RENEW_DEADLINE", "150s"},
                           {"CATTLE_ELECTION_RETRY_PERIOD", "2s"}};
  const bool keeps_hostname = tenant.record ? tenant.record->hostname == tenant.hostname : !tenant.adopted;
  if (keeps_hostname && std::ranges::none_of(longer, [&](const auto& variable) {
        return environment.contains(variable.first);
      })) {
    environment.insert(longer.begin(), longer.end());
  }
}

// Go takes the upper-case name where both are set, and curl the lower-case one.
void exempt_from_proxy(const std::string& address, Environment& environment) {
  if (std::ranges::none_of(std::array{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"},
                           [&](const char* name) { return is_set(environment, name); })) {
    return;
  }
  if (!is_set(environment, "NO_PROXY") && !is_set(environment, "no_proxy")) {
    environment["NO_PROXY"] = address;
  }
  for (const char* name : {"NO_PROXY", "no_proxy"}) {
    // "*" means everything only while it stands alone.
    if (is_set(environment, name) && environment[name] != "*" &&
        std::ranges::count(sys::split(environment[name], ", "), address) == 0) {
      environment[name] += "," + address;
    }
  }
}

}  // namespace

void add_profile_environment(const TenantView& tenant, const cgroups::Ceiling& ceiling,
                             const std::optional<Version>& version, const GeneratedSettings& settings,
                             Environment& environment) {
  limit_go_threads(ceiling, environment);
  limit_go_memory(tenant, ceiling, version, environment);
  // Rancher's tini is no longer PID 1, and would warn of that at every start.
  environment.emplace("TINI_SUBREAPER", "1");
  if (settings.is_only_server && tenant.config.kubernetes.leader_election != LeaderElection::standard) {
    lengthen_server_leases(tenant, environment);
  }
  if (tenant.claims.address) {
    exempt_from_proxy(to_string(*tenant.claims.address), environment);
  }
}

Environment exec_environment(const TenantView& tenant, const DistroSettings& effective) {
  const auto setting = [&](std::string_view key, std::string_view fallback) {
    const DistroSettings::Value* const value = effective.last(key);
    return value != nullptr ? value->text : std::string(fallback);
  };
  const std::string runtime =
      setting("container-runtime-endpoint", "unix:///run/k3s/containerd/containerd.sock");
  Environment environment{
      {"KUBECONFIG", tenant.workload.workdir / setting("write-kubeconfig", tenant.profile->kubeconfig)},
      {"CONTAINER_RUNTIME_ENDPOINT", runtime.starts_with('/') ? "unix://" + runtime : runtime}};
  std::erase_if(environment,
                [&](const auto& variable) { return tenant.config.env.contains(variable.first); });
  return environment;
}

}  // namespace ranchshim::tenants
