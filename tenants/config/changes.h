// What a change of the tenant file asks of a running tenant.
#pragma once

#include <string>
#include <vector>

#include "tenants/config/config.h"

namespace ranchshim::tenants {

// From the least disturbance to the most.
enum class Reach {
  nothing,
  live,      // it applies at once
  workload,  // at the workload's next start
  launcher,  // only a new launcher can make it
};

struct Change {
  Reach reach = Reach::nothing;
  std::vector<std::string> keys{};
  std::string deepest_key{};  // the first of them that has that reach
};

Change compare(const Fingerprints& before, const Fingerprints& after);

// Whether `update` may change the key.
bool is_limit(std::string_view key);

}  // namespace ranchshim::tenants
