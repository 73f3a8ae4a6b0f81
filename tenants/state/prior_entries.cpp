#include "tenants/state/prior_entries.h"

#include <fmt/format.h>

#include "sys/text.h"

namespace ranchshim::tenants {

// A slash parts the names, since a name may hold any other byte.
void save_prior_entries(const sys::Dir& state_dir, const std::vector<std::string>& names) {
  state_dir.replace(prior_entries_file, fmt::to_string(fmt::join(names, "/")), 0600, sys::Durability::synced);
}

std::optional<std::vector<std::string>> read_prior_entries(const sys::Dir& state_dir) {
  const auto text = state_dir.read_if_exists(prior_entries_file);
  if (!text) {
    return std::nullopt;
  }
  const std::vector<std::string_view> names = sys::split(*text, "/");
  return std::vector<std::string>(names.begin(), names.end());
}

}  // namespace ranchshim::tenants
