// Settings as k3s and RKE2 read them: config.yaml, then its drop-ins by name, then the command line.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tenants/config/kubernetes.h"

namespace ranchshim::tenants {

// In a profile's settings directory.
inline constexpr std::string_view settings_file = "config.yaml";
inline constexpr std::string_view drop_in_folder = "config.yaml.d";

// k3s turns every value into command-line arguments, one for each of these.
SettingList as_list(const SettingValue& value);
// The name in an entry of an *-arg list: "--max-pods=20" and "max-pods" both give "max-pods".
std::string_view flag_name(std::string_view entry);
// Whether Go reads the text as true; nothing where it is no boolean.
std::optional<bool> parse_go_bool(std::string_view text);
bool is_drop_in_name(std::string_view file_name);
// JSON, which every YAML reader takes, and in which no value can be misread.
std::string to_settings_file(const SettingMap& settings);

// The result of reading several sources in order.
class DistroSettings {
 public:
  struct Value {
    std::string text;
    std::string source;
  };

  void add(const SettingMap& settings, std::string_view source);
  void add_file(std::string_view yaml, std::string_view source);
  void add_arguments(std::span<const std::string> arguments);

  [[nodiscard]] bool has(std::string_view key) const { return !all(key).empty(); }
  // Even with no value, which still replaces an earlier file's.
  [[nodiscard]] bool mentions(std::string_view key) const { return values_.contains(key); }
  [[nodiscard]] std::span<const Value> all(std::string_view key) const;
  // Every value, split at its commas.
  [[nodiscard]] SettingList items(std::string_view key) const;
  // The value that counts, or null.
  [[nodiscard]] const Value* last(std::string_view key) const;
  [[nodiscard]] bool is_on(std::string_view key) const;
  // The value of a component's flag in an *-arg list.
  [[nodiscard]] std::optional<Value> flag(std::string_view key, std::string_view name) const;

 private:
  void add(std::string_view key, const SettingList& list, std::string_view source);

  std::map<std::string, std::vector<Value>, std::less<>> values_;
};

}  // namespace ranchshim::tenants
