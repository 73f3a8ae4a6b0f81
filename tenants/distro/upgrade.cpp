#include "tenants/distro/upgrade.h"

#include "tenants/distro/adoption.h"
#include "tenants/distro/volume.h"

namespace ranchshim::tenants {
namespace {

constexpr const char* allowing_key = "kubernetes.allow_version";
// The last Rancher that kept etcd outside k3s.
constexpr Version last_with_separate_etcd{2, 6, 2};

struct VersionStep {
  std::string program;
  Version from;
  Version to;

  [[nodiscard]] bool goes_back() const {
    return std::pair(to.major, to.minor) < std::pair(from.major, from.minor);
  }
  [[nodiscard]] bool skips() const { return to.major == from.major && to.minor > from.minor + 1; }
};

std::string minor_of(const Version& version) {
  return fmt::format("{}.{}", version.major, version.minor);
}

// `named` is the version that the tenant file must name.
void require_allowed(const TenantView& tenant, const Version& named, const std::string& problem,
                     std::string_view remedy) {
  if (tenant.config.kubernetes.allow_version != minor_of(named)) {
    throw sys::Error(problem, fmt::format(R"({}; or take a backup, and set {} = "{}")", remedy, allowing_key,
                                          minor_of(named)))
        .about(allowing_key);
  }
}

void require_safe(const TenantView& tenant, const VersionStep& step, const Version& named) {
  const auto& [program, from, to] = step;
  if (step.goes_back()) {
    require_allowed(
        tenant, named,
        fmt::format("{0} {1} is older than {0} {2}, which last ran on this data", program, to_string(to),
                    to_string(from)),
        fmt::format("put {} {} back, or restore a backup from before that upgrade", program, minor_of(from)));
  } else if (step.skips()) {
    require_allowed(tenant, named,
                    fmt::format("{0} {1} would skip a minor version: {0} {2} last ran on this data", program,
                                to_string(to), to_string(from)),
                    fmt::format("upgrade to {} {}.{} first", program, from.major, from.minor + 1));
  }
}

// A volume that is adopted has no record, but its layout can tell its age.
void require_no_leap_from_separate_etcd(const TenantView& tenant, const Version& rancher) {
  const EtcdRules rules = rules_of(tenant);
  if (!VersionStep{"", last_with_separate_etcd, rancher}.skips()) {
    return;
  }
  if (const Datastore found = read_datastore(tenant.places(), rules, tenant.mounts.data_dir);
      found.etcd && !found.etcd_path_is_taken && !found.etcd_is_missed) {
    require_allowed(
        tenant, rancher,
        fmt::format("Rancher {} would skip a minor version: {} is laid out as by Rancher {} or older",
                    to_string(rancher), tenant.mounts.data_dir, to_string(last_with_separate_etcd)),
        "run the image that wrote this volume, and upgrade one minor version at a time");
  }
}

}  // namespace

std::optional<Finding> judge_upgrade(const TenantView& tenant, const std::optional<ClusterRecord>& last,
                                     const std::optional<Version>& version, bool has_cluster) {
  const auto rancher = rancher_version(*tenant.profile, tenant.workload.environment);
  if (rancher && !(last && last->rancher)) {
    require_no_leap_from_separate_etcd(tenant, *rancher);
  }
  if (!last || !has_cluster) {
    return std::nullopt;
  }
  const bool is_rancher_step = rancher && last->rancher;
  const VersionStep step = is_rancher_step ? VersionStep{"Rancher", *last->rancher, *rancher}
                                           : VersionStep{std::string(tenant.profile->distribution),
                                                         last->version, version.value_or(last->version)};
  // From one Rancher to the next, its k3s may well skip several.
  if (is_rancher_step || tenant.profile->passes_arguments || step.goes_back()) {
    require_safe(tenant, step, rancher.value_or(step.to));
  }
  if (step.from == step.to) {
    return std::nullopt;
  }
  return Finding{
      fmt::format("{} changes from {} to {}", step.program, to_string(step.from), to_string(step.to)),
      minor_of(step.from) == minor_of(step.to) ? "" : "only a backup from before this start leads back"};
}

}  // namespace ranchshim::tenants
