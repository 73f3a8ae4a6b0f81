// Small operations on text.
#pragma once

#include <charconv>
#include <concepts>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ranchshim::sys {

std::string_view trim(std::string_view text);
// The pieces between any of the `separators`. Empty pieces are dropped.
std::vector<std::string_view> split(std::string_view text, std::string_view separators = " \t\r\n");
std::string lower_case(std::string_view text);
// The candidate that `word` is most likely a misspelling of. `candidates` must not be empty.
std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates);

// Nothing unless the whole text is a number that fits.
template <std::integral Number>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
  Number number{};
  const char* const end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, number, base);
  if (result.ec != std::errc{} || result.ptr != end) {
    return std::nullopt;
  }
  return number;
}

}  // namespace ranchshim::sys
