// Quantities with their own types, and the way people write them.
#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <ctime>
#include <string>
#include <string_view>

namespace ranchshim::sys {

struct Bytes {
  std::uint64_t count = 0;
  auto operator<=>(const Bytes&) const = default;
};

constexpr Bytes mebibytes(std::uint64_t count) {
  return {count << 20U};
}

struct Millicores {
  std::uint64_t count = 0;
  auto operator<=>(const Millicores&) const = default;
};

using Duration = std::chrono::milliseconds;

// Each throws an Error that says how to write the quantity.
Bytes parse_bytes(std::string_view text);            // 4096, 4Gi, 1.5 GiB
Millicores parse_millicores(std::string_view text);  // 1500m, 1.5
Duration parse_duration(std::string_view text);      // 250ms, 25s, 1m30s, 2h

// Exact: parsing the text gives the same quantity.
std::string to_string(Bytes bytes);
std::string to_string(Millicores cpu);
std::string to_string(Duration duration);

// RFC 3339, in UTC.
std::string timestamp(std::time_t time);

}  // namespace ranchshim::sys
