#include "tenants/config/origins.h"

namespace ranchshim::tenants {

sys::Error Origins::error(std::string_view key, std::string_view problem, std::string hint) const {
  const auto found = origins_.find(key);
  const std::string place = found == origins_.end() ? "" : found->second + ": ";
  return sys::Error(fmt::format("{}{}: {}", place, key, problem), std::move(hint));
}

std::string Origins::locate(const std::string& hint) const {
  std::string_view best_key;
  std::string_view best_origin;
  for (const auto& [key, origin] : origins_) {
    // A key without a dot, such as "name", is a plain word too.
    if (key.find('.') != std::string::npos && key.size() > best_key.size() &&
        hint.find(key) != std::string::npos) {
      best_key = key;
      best_origin = origin;
    }
  }
  return best_key.empty() ? hint : fmt::format("{} ({})", hint, best_origin);
}

}  // namespace ranchshim::tenants
