#include "tenants/config/origins.h"

namespace ranchshim::tenants {

sys::Error Origins::error(std::string_view key, std::string_view problem, std::string hint) const {
  const auto found = origins_.find(key);
  const sys::Error error(fmt::format("{}: {}", key, problem), std::move(hint));
  return found == origins_.end() ? error : error.at(found->second);
}

std::string Origins::locate(const std::string& hint, std::string_view key) const {
  const auto found = origins_.find(key);
  return found == origins_.end() ? hint : fmt::format("{} ({})", hint, found->second);
}

sys::Error Origins::locate(const sys::Error& error) const {
  return error.with_hint(locate(error.hint(), error.key()));
}

}  // namespace ranchshim::tenants
