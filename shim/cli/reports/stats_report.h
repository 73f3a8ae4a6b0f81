// What tenants use, from two readings of their metrics, as JSON and as a table.
#pragma once

#include <optional>
#include <span>

#include "shim/cli/reports/exposition.h"
#include "sys/units.h"
#include "tenants/state/status.h"

namespace ranchshim::shim {

struct TenantStats {
  std::string name;
  tenants::State state;
  // Both are empty where no launcher has answered.
  Samples before;
  Samples now;
  double seconds_between = 0;
  std::optional<sys::Bytes> disk;
};

std::string stats_as_json(std::span<const TenantStats> tenants);
std::string stats_as_table(std::span<const TenantStats> tenants);

}  // namespace ranchshim::shim
