#include "tenants/state/id_range.h"

#include "sys/error.h"
#include "sys/text.h"

namespace ranchshim::tenants {
namespace {

// Above what useradd and systemd give to containers, and below the ids that some programs take for negative.
constexpr std::uint32_t pool_start = 0x70000000;
constexpr std::uint32_t pool_end = 0x7ffe0000;

}  // namespace

std::string to_string(IdRange range) {
  return fmt::format("{}-{}", range.first, range.first + IdRange::size - 1);
}

IdRange parse_id_range(std::string_view text) {
  const IdRange range{sys::parse_number<std::uint32_t>(text.substr(0, text.find('-'))).value_or(0)};
  if (range.first < pool_start || range.first >= pool_end || range.first % IdRange::size != 0 ||
      to_string(range) != text) {
    throw sys::Error(fmt::format("\"{}\" is not a range of ids that ranchshim gives out", text));
  }
  return range;
}

std::vector<IdRange> usable_id_ranges(std::string_view subordinate_ids) {
  std::vector<IdRange> ranges;
  for (std::uint32_t first = pool_start; first < pool_end; first += IdRange::size) {
    ranges.push_back({first});
  }
  for (const std::string_view line : sys::split(subordinate_ids, "\n")) {
    if (const auto fields = sys::split(sys::trim(line), ":"); fields.size() == 3) {
      const std::uint64_t start = sys::parse_number<std::uint32_t>(fields[1]).value_or(0);
      const std::uint64_t end = start + sys::parse_number<std::uint32_t>(fields[2]).value_or(0);
      if (end > pool_start) {
        std::erase_if(
            ranges, [&](IdRange range) { return range.first < end && start < range.first + IdRange::size; });
      }
    }
  }
  return ranges;
}

}  // namespace ranchshim::tenants
