#include "tenants/spec/dry_run.h"

#include "tenants/spec/conflicts.h"

namespace ranchshim::tenants {

DryRun dry_run(Config config, const Host& host, const StoredState& stored, const cgroups::Home* home) {
  Reservation reservation = reserve(config, host, stored);
  require_free_health_port(config, reservation.claims);
  Policy policy = policy_of(config, host, *reservation.profile);
  const cgroups::Limits& asked = config.resources;
  const RunLimits limits =
      home != nullptr ? RunLimits::under(*home, asked) : RunLimits{asked, {asked.memory, asked.cpu}};
  const auto last =
      reservation.profile->is_kubernetes() ? peek_cluster_record(stored.data_dir) : std::nullopt;
  RunSpec spec =
      specify(config, host, reservation, limits, last ? std::optional(last->version) : std::nullopt);
  return {std::move(config), std::move(reservation), std::move(policy), std::move(spec)};
}

}  // namespace ranchshim::tenants
