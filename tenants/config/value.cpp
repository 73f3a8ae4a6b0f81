#include "tenants/config/value.h"

#include <array>

#include "sys/text.h"

namespace ranchshim::tenants {
namespace {

constexpr std::array<std::string_view, 7> kind_names{"a string", "a number", "a fraction", "a boolean",
                                                     "a date",   "a list",   "a table"};

}  // namespace

sys::Error Value::error(std::string_view problem, std::string hint) const {
  return sys::Error(fmt::format("{}: {}", key, problem), std::move(hint)).at(origin);
}

sys::Error Value::wrong_type(std::string_view expected, std::string_view example) const {
  return error(fmt::format("must be {}, not {}", expected, kind_names.at(static_cast<std::size_t>(kind))),
               fmt::format("write it as {}", example));
}

// Each text comes with its length, so no two values are spelt alike.
std::string Value::fingerprint() const {
  std::vector<std::string> parts;
  std::ranges::transform(items, std::back_inserter(parts), &Value::fingerprint);
  if (kind == Kind::table) {
    std::ranges::sort(parts);
  }
  return fmt::format("{} {}:{} {}:{} [{}]", static_cast<int>(kind), name.size(), name, text.size(), text,
                     fmt::join(parts, ","));
}

const Value* Value::find(std::string_view member) const {
  const auto found =
      std::find_if(items.begin(), items.end(), [&](const Value& item) { return item.name == member; });
  return found == items.end() ? nullptr : &*found;
}

const Value& Value::at(std::string_view member, std::string_view example) const {
  const Value* const found = find(member);
  if (found == nullptr) {
    throw error(fmt::format("has no \"{}\"", member), fmt::format("write it as {}", example));
  }
  return *found;
}

const std::string& Value::as_string() const {
  if (kind != Kind::string) {
    throw wrong_type("a string", "\"text in quotes\"");
  }
  if (text.find('\0') != std::string::npos) {
    throw error("holds a NUL character", "remove it: the kernel would cut the text there");
  }
  return text;
}

const std::string& Value::as_word() const {
  return kind == Kind::integer || kind == Kind::boolean ? text : as_string();
}

bool Value::as_boolean() const {
  const std::string word = sys::lower_case(sys::trim(text));
  if (word != "true" && word != "false") {
    throw wrong_type("a boolean", "true or false");
  }
  return word == "true";
}

std::int64_t Value::as_integer(std::int64_t least, std::int64_t most) const {
  const auto number = sys::parse_number<std::int64_t>(sys::trim(text));
  if (!number) {
    throw wrong_type("a whole number", fmt::format("a number from {} to {}", least, most));
  }
  if (*number < least || *number > most) {
    throw error(fmt::format("{} is out of range", *number),
                fmt::format("use a number from {} to {}", least, most));
  }
  return *number;
}

sys::Path Value::as_absolute_path() const {
  const sys::Path path = as_string();
  if (!path.is_absolute()) {
    throw error(fmt::format("\"{}\" is not an absolute path", path), "write the whole path, starting with /");
  }
  return sys::normal(path);
}

std::vector<std::string> Value::as_command() const {
  constexpr std::string_view example = R"(["program", "argument"])";
  if (kind != Kind::array) {
    throw wrong_type("a list", example);
  }
  auto command = as_list([](const Value& word) { return word.as_word(); });
  if (command.empty() || command.front().empty()) {
    throw error("names no program", fmt::format("write it as {}", example));
  }
  return command;
}

const std::vector<Value>& Value::as_array() const {
  if (kind != Kind::array) {
    throw wrong_type("a list", "[first, second]");
  }
  return items;
}

const std::vector<Value>& Value::as_table() const {
  if (kind != Kind::table) {
    throw wrong_type("a table", "{ key = value }");
  }
  return items;
}

std::size_t Value::as_choice(std::initializer_list<std::string_view> choices) const {
  const auto* const choice = std::find(choices.begin(), choices.end(), sys::lower_case(as_word()));
  if (choice == choices.end()) {
    throw error(fmt::format("\"{}\" is not one of its values", text),
                fmt::format("use one of: {}", fmt::join(choices, ", ")));
  }
  return static_cast<std::size_t>(choice - choices.begin());
}

void Value::allow_only(std::initializer_list<std::string_view> members) const {
  for (const Value& item : as_table()) {
    if (std::find(members.begin(), members.end(), item.name) == members.end()) {
      throw item.error("unknown key", fmt::format("did you mean \"{}\"?", sys::nearest(item.name, members)));
    }
  }
}

}  // namespace ranchshim::tenants
