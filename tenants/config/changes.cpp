#include "tenants/config/changes.h"

#include <algorithm>

namespace ranchshim::tenants {
namespace {

Reach reach_of(std::string_view key) {
  const auto begins_with_any = [&](std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts, [&](std::string_view start) { return key.starts_with(start); });
  };
  if (begins_with_any(
          {"resources.", "health.", "lifecycle.", "network.max_connections", "kubernetes.allow_version"})) {
    return Reach::live;
  }
  return begins_with_any({"command", "workdir", "env", "kubernetes."}) ? Reach::workload : Reach::launcher;
}

}  // namespace

bool is_limit(std::string_view key) {
  return key.starts_with("resources.") || key == "network.max_connections";
}

Change compare(const Fingerprints& before, const Fingerprints& after) {
  std::vector<std::pair<std::string, std::string>> differing;
  std::ranges::set_symmetric_difference(before, after, std::back_inserter(differing));
  Change change;
  for (const auto& [key, fingerprint] : differing) {
    if (change.keys.empty() || change.keys.back() != key) {
      change.keys.push_back(key);
    }
    if (reach_of(key) > change.reach) {
      change.reach = reach_of(key);
      change.deepest_key = key;
    }
  }
  return change;
}

}  // namespace ranchshim::tenants
