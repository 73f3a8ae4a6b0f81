#include "tenants/config/document.h"

#include <toml++/toml.h>

#include <algorithm>
#include <cctype>
#include <functional>

#include <sstream>
#include "sys/text.h"

namespace ranchshim::tenants {
namespace {

constexpr std::size_t max_depth = 32;
// toml++ recurses once for each part of a dotted key, with no limit of its own.
constexpr std::ptrdiff_t max_dots_in_a_line = 4096;

using OriginOf = std::function<std::string(const toml::node&)>;

void take_scalar(const toml::node& node, Value& value) {
  if (const auto* string = node.as_string()) {
    value.kind = Value::Kind::string;
    value.text = string->get();
  } else if (const auto* integer = node.as_integer()) {
    value.kind = Value::Kind::integer;
    value.text = std::to_string(integer->get());
  } else if (const auto* real = node.as_floating_point()) {
    value.kind = Value::Kind::real;
    value.text = fmt::format("{}", real->get());
  } else if (const auto* boolean = node.as_boolean()) {
    value.kind = Value::Kind::boolean;
    value.text = boolean->get() ? "true" : "false";
  } else {
    value.kind = Value::Kind::date;
  }
}

// A toml::table is sorted by key.
std::vector<std::pair<std::string, const toml::node*>> in_written_order(const toml::table& table) {
  std::vector<std::pair<std::string, const toml::node*>> members;
  for (const auto& [name, node] : table) {
    members.emplace_back(name.str(), &node);
  }
  std::stable_sort(members.begin(), members.end(), [](const auto& left, const auto& right) {
    return left.second->source().begin < right.second->source().begin;
  });
  return members;
}

Value convert(const toml::node& node, const std::string& key, const OriginOf& origin_of, std::size_t depth) {
  Value value;
  value.key = key;
  value.origin = origin_of(node);
  if (depth > max_depth) {
    throw value.error(fmt::format("is nested more than {} deep", max_depth), "flatten it");
  }
  if (const auto* table = node.as_table()) {
    for (const auto& [name, member] : in_written_order(*table)) {
      const std::string member_key = key.empty() ? name : fmt::format("{}.{}", key, name);
      value.items.push_back(convert(*member, member_key, origin_of, depth + 1));
      value.items.back().name = name;
    }
  } else if (const auto* array = node.as_array()) {
    value.kind = Value::Kind::array;
    for (const toml::node& item : *array) {
      value.items.push_back(
          convert(item, fmt::format("{}[{}]", key, value.items.size()), origin_of, depth + 1));
    }
  } else {
    take_scalar(node, value);
  }
  return value;
}

void refuse_unreadable(std::string_view text, const std::string& source) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    throw sys::Error("the file is in UTF-16", "save it as UTF-8").at(source);
  }
  for (const std::string_view line : sys::split(text, "\n")) {
    if (std::count(line.begin(), line.end(), '.') > max_dots_in_a_line) {
      throw sys::Error(fmt::format("a line has more than {} dots", max_dots_in_a_line),
                       "spread a long list over several lines")
          .at(source);
    }
  }
}

// toml++ repeats the text that it could not read, which may be a secret that lacks its quotes. The line and
// the column say as much.
std::string without_input(std::string problem) {
  if (const std::size_t saw = problem.find(", saw '"); saw != std::string::npos) {
    const std::string_view seen = std::string_view(problem).substr(saw + 7);
    if (!seen.starts_with('\\') &&
        std::ranges::any_of(seen, [](unsigned char letter) { return std::isalnum(letter) != 0; })) {
      problem.erase(saw);
    }
  }
  if (const std::size_t start = problem.find(": '"); start != std::string::npos) {
    problem.replace(start + 2, problem.find('\'', start + 3) - start - 1, "the value");
  }
  return problem;
}

std::string syntax_hint(std::string_view problem) {
  const std::string text = sys::lower_case(problem);
  if (text.find("utf-8") != std::string::npos) {
    return "save the file as UTF-8";
  }
  if (text.find("redefine") != std::string::npos) {
    return "write each key and each [section] once";
  }
  return R"(a tenant file is TOML: key = value, with text in straight quotes, as in memory = "4Gi")";
}

// toml++ does the quoting. Its own tables would sort the keys, and their order decides published ports.
std::string toml_string(const std::string& text) {
  std::ostringstream stream;
  stream << toml::toml_formatter(toml::value(text), toml::format_flags::allow_unicode_strings);
  return stream.str();
}

std::string key_text(const std::string& name) {
  const auto is_bare = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  };
  return !name.empty() && std::ranges::all_of(name, is_bare) ? name : toml_string(name);
}

}  // namespace

std::string to_inline(const Value& value) {
  const bool is_table = value.kind == Value::Kind::table;
  if (!is_table && value.kind != Value::Kind::array) {
    return value.kind == Value::Kind::string ? toml_string(value.text) : value.text;
  }
  std::vector<std::string> items;
  for (const Value& item : value.items) {
    items.push_back((is_table ? key_text(item.name) + " = " : "") + to_inline(item));
  }
  return is_table ? fmt::format("{{ {} }}", fmt::join(items, ", "))
                  : fmt::format("[{}]", fmt::join(items, ", "));
}

std::string to_toml(const Value& document) {
  const auto line_of = [](const Value& value) {
    return fmt::format("{} = {}\n", key_text(value.name), to_inline(value));
  };
  std::string top;
  std::string sections;
  for (const Value& value : document.items) {
    if (value.kind != Value::Kind::table) {
      top += line_of(value);
      continue;
    }
    sections += fmt::format("\n[{}]\n", key_text(value.name));
    for (const Value& member : value.items) {
      sections += line_of(member);
    }
  }
  return top + sections;
}

Value parse_document(std::string_view text, const std::string& source) {
  refuse_unreadable(text, source);
  try {
    const auto origin_of = [&](const toml::node& node) {
      return fmt::format("{}:{}", source, node.source().begin.line);
    };
    return convert(toml::parse(text), "", origin_of, 0);
  } catch (const toml::parse_error& error) {
    const toml::source_position& place = error.source().begin;
    throw sys::Error(fmt::format("syntax error: {}", without_input(std::string(error.description()))),
                     syntax_hint(error.description()))
        .at(fmt::format("{}:{}:{}", source, place.line, place.column));
  }
}

std::optional<Value> parse_inline(std::string_view text, const std::string& key, const std::string& origin) {
  refuse_unreadable(text, origin);
  try {
    const toml::table table = toml::parse(fmt::format("value = {}", text));
    if (table.size() != 1) {
      return std::nullopt;
    }
    return convert(
        table.at("value"), key, [&](const toml::node&) { return origin; }, 0);
  } catch (const toml::parse_error&) {
    return std::nullopt;
  }
}

}  // namespace ranchshim::tenants
