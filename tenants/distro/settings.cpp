#include "tenants/distro/settings.h"

#include <nlohmann/json.hpp>

#include "sys/error.h"
#include "sys/text.h"
#include "tenants/distro/yaml.h"

namespace ranchshim::tenants {
namespace {

using Json = nlohmann::ordered_json;

std::string_view without_dashes(std::string_view entry) {
  return entry.substr(std::min(entry.find_first_not_of('-'), entry.size()));
}

// A flag without a value is a switch that is on.
std::string flag_value(std::string_view entry) {
  const std::size_t equals = entry.find('=');
  return std::string(equals == std::string_view::npos ? "true" : entry.substr(equals + 1));
}

std::string text_of(const Json& value) {
  if (value.is_null()) {
    return {};
  }
  return value.is_string() ? value.get<std::string>() : value.dump();
}

}  // namespace

SettingList as_list(const SettingValue& value) {
  return std::visit(
      []<typename Value>(const Value& held) {
        if constexpr (std::is_same_v<Value, SettingList>) {
          return held;
        } else {
          return SettingList{fmt::format("{}", held)};
        }
      },
      value);
}

std::string_view flag_name(std::string_view entry) {
  const std::string_view name = without_dashes(entry.substr(0, entry.find('=')));
  // k3s takes a last '+' or '-' as "after" or "before my own value".
  return name.substr(0, name.find_last_not_of("+-") + 1);
}

std::optional<bool> parse_go_bool(std::string_view text) {
  const std::string word = sys::lower_case(text);
  if (word == "true" || word == "t" || word == "1") {
    return true;
  }
  if (word == "false" || word == "f" || word == "0") {
    return false;
  }
  return std::nullopt;
}

bool is_drop_in_name(std::string_view file_name) {
  const std::string name = sys::lower_case(file_name);
  return name.ends_with(".yaml") || name.ends_with(".yml");
}

std::string to_settings_file(const SettingMap& settings) {
  Json document = Json::object();
  for (const auto& [key, value] : settings) {
    document[key] = std::visit([](const auto& held) { return Json(held); }, value);
  }
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

void DistroSettings::add(std::string_view key, const SettingList& list, std::string_view source) {
  const bool appends = key.ends_with('+');
  std::vector<Value>& values = values_[std::string(key.substr(0, key.size() - (appends ? 1 : 0)))];
  if (!appends) {
    values.clear();
  }
  for (const std::string& text : list) {
    // To k3s an empty string means the default.
    if (!text.empty()) {
      values.push_back({text, std::string(source)});
    }
  }
}

void DistroSettings::add(const SettingMap& settings, std::string_view source) {
  for (const auto& [key, value] : settings) {
    add(key, as_list(value), source);
  }
}

void DistroSettings::add_file(std::string_view yaml, std::string_view source) {
  const Json document = parse_yaml(yaml, source);
  if (!document.is_null() && !document.is_object()) {
    throw sys::Error(fmt::format("cannot read {}: it is not a mapping of settings", source),
                     "write one \"key: value\" a line");
  }
  for (const auto& item : document.items()) {
    SettingList list;
    for (const Json& value : item.value().is_array() ? item.value() : Json::array({item.value()})) {
      list.push_back(text_of(value));
    }
    add(item.key(), list, source);
  }
}

void DistroSettings::add_arguments(std::span<const std::string> arguments) {
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    if (!word->starts_with('-')) {
      continue;
    }
    const std::string key(flag_name(*word));
    const auto next = std::next(word);
    // Only an *-arg list takes a value that itself looks like a flag.
    const bool value_follows = word->find('=') == std::string::npos && next != arguments.end() &&
                               (key.ends_with("-arg") || !next->starts_with('-'));
    add(key + "+", {value_follows ? *++word : flag_value(*word)}, "the command line");
  }
}

std::span<const DistroSettings::Value> DistroSettings::all(std::string_view key) const {
  const auto found = values_.find(key);
  return found != values_.end() ? found->second : std::span<const Value>{};
}

SettingList DistroSettings::items(std::string_view key) const {
  SettingList items;
  for (const Value& value : all(key)) {
    for (const std::string_view item : sys::split(value.text, ", ")) {
      items.emplace_back(item);
    }
  }
  return items;
}

const DistroSettings::Value* DistroSettings::last(std::string_view key) const {
  const auto values = all(key);
  return values.empty() ? nullptr : &values.back();
}

bool DistroSettings::is_on(std::string_view key) const {
  const Value* value = last(key);
  return value != nullptr && parse_go_bool(value->text).value_or(false);
}

std::optional<DistroSettings::Value> DistroSettings::flag(std::string_view key, std::string_view name) const {
  std::optional<Value> found;
  for (const Value& entry : all(key)) {
    if (flag_name(entry.text) == name) {
      found = {flag_value(entry.text), entry.source};
    }
  }
  return found;
}

}  // namespace ranchshim::tenants
