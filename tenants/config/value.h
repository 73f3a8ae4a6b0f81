// A value of the tenant file that knows where it was written, and the ways to read it as a type.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "sys/error.h"
#include "sys/path.h"

namespace ranchshim::tenants {

struct Value {
  enum class Kind { string, integer, real, boolean, date, array, table };

  Kind kind = Kind::table;
  std::string name;    // the last part of the key
  std::string key;     // "network.publish.api"
  std::string origin;  // "acme.toml:7", or the flag that gave it
  std::string text;    // of a scalar; so a number in quotes or from a flag reads as one without
  std::vector<Value> items;

  // "ORIGIN: KEY: PROBLEM"
  [[nodiscard]] sys::Error error(std::string_view problem, std::string hint) const;
  [[nodiscard]] sys::Error wrong_type(std::string_view expected, std::string_view example) const;
  [[nodiscard]] const Value* find(std::string_view member) const;
  // The same for values that differ only in layout, or in the order of a table's keys.
  [[nodiscard]] std::string fingerprint() const;
  // A member that must be there.
  [[nodiscard]] const Value& at(std::string_view member, std::string_view example) const;

  [[nodiscard]] const std::string& as_string() const;
  // A string, or the text of a whole number or a boolean.
  [[nodiscard]] const std::string& as_word() const;
  [[nodiscard]] bool as_boolean() const;
  [[nodiscard]] sys::Path as_absolute_path() const;
  // A program and its arguments.
  [[nodiscard]] std::vector<std::string> as_command() const;
  [[nodiscard]] const std::vector<Value>& as_array() const;
  [[nodiscard]] const std::vector<Value>& as_table() const;
  // The position of the value among `choices`.
  [[nodiscard]] std::size_t as_choice(std::initializer_list<std::string_view> choices) const;
  // Refuses any other member of this table.
  void allow_only(std::initializer_list<std::string_view> members) const;

  template <std::integral Number>
  [[nodiscard]] Number as_number(Number least, Number most) const {
    return static_cast<Number>(as_integer(static_cast<std::int64_t>(least), static_cast<std::int64_t>(most)));
  }

  // Hands a scalar's text to a parser, and adds the key and its place to the parser's error.
  template <std::invocable<std::string_view> Parser>
  [[nodiscard]] auto parsed_by(const Parser& parse) const {
    if (kind == Kind::array || kind == Kind::table) {
      throw error("must be a single value", "take the brackets away");
    }
    try {
      return parse(text);
    } catch (const sys::Error& failure) {
      throw error(failure.what(), failure.hint());
    }
  }

  template <std::invocable<const Value&> Reader>
  [[nodiscard]] auto as_list(const Reader& read) const {
    std::vector<std::decay_t<std::invoke_result_t<Reader, const Value&>>> list;
    for (const Value& item : as_array()) {
      list.push_back(read(item));
    }
    return list;
  }

 private:
  [[nodiscard]] std::int64_t as_integer(std::int64_t least, std::int64_t most) const;
};

}  // namespace ranchshim::tenants
