// Which tenant files `up` takes, when some are bad or only one is asked for.
#pragma once

#include <map>
#include <set>

#include "shim/fleet/desired_state.h"
#include "shim/fleet/order.h"

namespace ranchshim::shim {

// A tenant that is in neither of the first two stays as it is.
struct ReloadPlan {
  std::map<std::string, DesiredTenant> wanted;
  std::set<std::string> removed;
  std::set<std::string> spared;  // their whole directory has become empty
  std::vector<Outcome> refusals;
};

// `current` has each tenant's last accepted file, with the claims that it holds.
ReloadPlan plan_reload(DesiredState desired, const std::map<std::string, DesiredTenant>& current,
                       const Order& order);

}  // namespace ranchshim::shim
