#include "sys/units.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <span>

#include "sys/error.h"
#include "sys/text.h"

namespace ranchshim::sys {
namespace {

struct Unit {
  std::string_view suffix;
  std::uint64_t scale;
};

// Largest first.
constexpr std::array<Unit, 5> byte_units{
    {{"Ti", 1ULL << 40U}, {"Gi", 1ULL << 30U}, {"Mi", 1ULL << 20U}, {"Ki", 1ULL << 10U}, {"", 1}}};
constexpr std::array<Unit, 2> cpu_units{{{"", 1000}, {"m", 1}}};
constexpr std::array<Unit, 4> time_units{{{"h", 3'600'000}, {"m", 60'000}, {"s", 1000}, {"ms", 1}}};

constexpr std::string_view number_letters = "0123456789.";
// Far above real use, and far enough below 2^63 for the nanoseconds of a timer.
constexpr Duration longest_duration = std::chrono::hours(24 * 365);

struct Term {
  std::string_view number;
  std::string unit;
};

// Takes a number, and the letters after it, from the front of `text`.
Term take_term(std::string_view& text) {
  const std::size_t unit_start = std::min(text.find_first_not_of(number_letters), text.size());
  const std::size_t end = std::min(text.find_first_of(number_letters, unit_start), text.size());
  Term term{text.substr(0, unit_start), lower_case(trim(text.substr(unit_start, end - unit_start)))};
  text.remove_prefix(end);
  return term;
}

// In whole numbers throughout: a double cannot hold every count of bytes. A rest is dropped.
std::optional<std::uint64_t> value_of(const Term& term, std::span<const Unit> units) {
  const auto unit = std::find_if(units.begin(), units.end(),
                                 [&](const Unit& known) { return lower_case(known.suffix) == term.unit; });
  std::string digits(term.number);
  std::size_t decimals = 0;
  if (const std::size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    decimals = digits.size() - point;
  }
  const auto number = parse_number<std::uint64_t>(digits);
  if (unit == units.end() || !number || (decimals > 0 && unit->scale == 1)) {
    return std::nullopt;
  }
  __uint128_t value = static_cast<__uint128_t>(*number) * unit->scale;
  for (; decimals > 0; --decimals) {
    value /= 10;
  }
  if (value > static_cast<std::uint64_t>(std::numeric_limits<std::int64_t>::max())) {
    return std::nullopt;
  }
  return static_cast<std::uint64_t>(value);
}

std::string in_largest_unit(std::uint64_t count, std::span<const Unit> units) {
  const Unit& unit =
      *std::find_if(units.begin(), units.end(), [&](const Unit& known) { return count % known.scale == 0; });
  return fmt::format("{}{}", count / unit.scale, unit.suffix);
}

}  // namespace

Bytes parse_bytes(std::string_view text) {
  std::string_view rest = trim(text);
  Term term = take_term(rest);
  if (term.unit.ends_with('b')) {
    term.unit.pop_back();
  }
  if (const auto count = value_of(term, byte_units); count && rest.empty()) {
    return {*count};
  }
  term.unit += 'i';
  if (const auto meant = value_of(term, byte_units); meant && rest.empty()) {
    throw Error(fmt::format("\"{}\" means different things to Docker and to Kubernetes", text),
                fmt::format("did you mean {}?", to_string(Bytes{*meant})));
  }
  throw Error(fmt::format("\"{}\" is not a size", text),
              "write bytes, or a number with Ki, Mi, Gi or Ti: \"4Gi\"");
}

Millicores parse_millicores(std::string_view text) {
  std::string_view rest = trim(text);
  if (const auto count = value_of(take_term(rest), cpu_units); count && rest.empty()) {
    return {*count};
  }
  throw Error(fmt::format("\"{}\" is not an amount of CPU", text),
              "write cores or millicores: 1.5 or \"1500m\"");
}

Duration parse_duration(std::string_view text) {
  std::string_view rest = trim(text);
  if (rest == "0") {
    return {};
  }
  Duration total{};
  do {
    const auto count = value_of(take_term(rest), time_units);
    if (!count || *count > static_cast<std::uint64_t>((longest_duration - total).count())) {
      throw Error(fmt::format("\"{}\" is not a duration", text),
                  R"(write a number with ms, s, m or h, up to a year: "25s", "1m30s")");
    }
    total += Duration(*count);
  } while (!rest.empty());
  return total;
}

std::string to_string(Bytes bytes) {
  return bytes.count == 0 ? "0" : in_largest_unit(bytes.count, byte_units);
}

std::string to_string(Millicores cpu) {
  return in_largest_unit(cpu.count, cpu_units);
}

std::string to_string(Duration duration) {
  return duration.count() == 0 ? "0s"
                               : in_largest_unit(static_cast<std::uint64_t>(duration.count()), time_units);
}

std::string timestamp(std::time_t time) {
  return fmt::format("{:%FT%TZ}", fmt::gmtime(time));
}

}  // namespace ranchshim::sys
