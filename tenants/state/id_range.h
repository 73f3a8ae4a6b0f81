// The host's user and group ids that stand for a tenant's own, in its user namespace.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ranchshim::tenants {

struct IdRange {
  static constexpr std::uint32_t size = 65536;

  std::uint32_t first = 0;  // the tenant's root

  [[nodiscard]] bool contains(std::uint32_t id) const { return id - first < size; }
  auto operator<=>(const IdRange&) const = default;
};

// "FIRST-LAST"
std::string to_string(IdRange range);
// Refuses any range that is not one of the pool's, so that no record can map a tenant onto real users.
IdRange parse_id_range(std::string_view text);

// The pool's ranges that share no id with a line of `subordinate_ids`, the text of /etc/subuid and subgid.
std::vector<IdRange> usable_id_ranges(std::string_view subordinate_ids);

}  // namespace ranchshim::tenants
