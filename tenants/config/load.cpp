#include "tenants/config/load.h"

#include "sys/files.h"
#include "sys/text.h"
#include "tenants/config/document.h"
#include "tenants/config/keys.h"
#include "tenants/config/missing_units.h"

namespace ranchshim::tenants {
namespace {

constexpr std::size_t max_file_size = std::size_t{1} << 20U;

bool is_under(std::string_view key, std::string_view section) {
  return key.size() > section.size() && key.starts_with(section) && key[section.size()] == '.';
}

template <typename Predicate>
const Key* find_key(const Predicate& matches) {
  const auto keys = all_keys();
  const auto found = std::find_if(keys.begin(), keys.end(), matches);
  return found == keys.end() ? nullptr : &*found;
}

std::string_view last_part(std::string_view key) {
  return key.substr(key.rfind('.') + 1);
}

sys::Error unknown_key(const Value& value) {
  // The right key in the wrong section is a commoner slip than its spelling suggests.
  if (const Key* misplaced = find_key([&](const Key& key) { return last_part(key.path) == value.name; })) {
    const bool top_level = misplaced->path == value.name;
    return value.error("unknown key", fmt::format("did you mean \"{}\"?{}", misplaced->path,
                                                  top_level ? " It goes above the first [section]" : ""));
  }
  std::vector<std::string_view> known;
  for (const Key& key : all_keys()) {
    known.push_back(key.path);
    known.push_back(key.path.substr(0, key.path.find('.')));
  }
  return value.error("unknown key", fmt::format("did you mean \"{}\"?", sys::nearest(value.key, known)));
}

void record_origins(const Value& value, Origins& origins) {
  origins.add(value.key, value.origin);
  for (const Value& item : value.items) {
    record_origins(item, origins);
  }
}

void read_section(const Value& section, Config& config) {
  for (const Value& value : section.as_table()) {
    if (value.name.find('.') != std::string::npos) {
      throw value.error("is one key with a dot in it", "take the quotes off the key");
    }
    if (const Key* key = find_key([&](const Key& known) { return known.path == value.key; })) {
      key->read(value, config);
      record_origins(value, config.origins);
      config.fingerprints[value.key] = value.fingerprint();
    } else if (find_key([&](const Key& known) { return is_under(known.path, value.key); }) != nullptr) {
      config.origins.add(value.key, value.origin);
      read_section(value, config);
    } else {
      throw unknown_key(value);
    }
  }
}

Value text_value(const Override& change, std::string_view text) {
  return {.kind = Value::Kind::string,
          .name = {},
          .key = change.key,
          .origin = change.flag,
          .text = std::string(text),
          .items = {}};
}

// Reads the text as the key's declared type, so that a shell user need not quote strings twice.
Value override_value(const Override& change, const Key* key) {
  const bool is_member = key != nullptr && key->path != change.key;
  const KeyType type = key == nullptr ? KeyType::any : key->type;
  const bool bracketed = change.text.starts_with('[') || change.text.starts_with('{');
  if (type == KeyType::list && !bracketed) {
    Value list = text_value(change, "");
    list.kind = Value::Kind::array;
    for (const std::string_view item : sys::split(change.text, ",")) {
      list.items.push_back(text_value(change, sys::trim(item)));
    }
    return list;
  }
  if (type == KeyType::integer || type == KeyType::boolean) {
    const auto value = parse_inline(change.text, change.key, change.flag);
    return value && value->text == change.text ? *value : text_value(change, change.text);
  }
  if (type == KeyType::list || type == KeyType::table || type == KeyType::any ||
      (type == KeyType::string_map && !is_member)) {
    if (auto value = parse_inline(change.text, change.key, change.flag)) {
      return std::move(*value);
    }
    if (bracketed && key != nullptr) {
      throw text_value(change, "")
          .error("is not a TOML list or table",
                 R"(quote it for the shell: --set 'network.dns=["192.0.2.53"]')");
    }
  }
  return text_value(change, change.text);
}

Value& member(Value& table, std::string_view name, const std::string& origin) {
  if (table.kind != Value::Kind::table) {
    table = {.kind = Value::Kind::table,
             .name = table.name,
             .key = table.key,
             .origin = origin,
             .text = {},
             .items = {}};
  }
  for (Value& item : table.items) {
    if (item.name == name) {
      return item;
    }
  }
  Value& added = table.items.emplace_back();
  added.name = name;
  added.key = table.key.empty() ? added.name : fmt::format("{}.{}", table.key, name);
  added.origin = origin;
  return added;
}

void apply(const Override& change, Value& document) {
  const Key* const key = find_key(
      [&](const Key& known) { return known.path == change.key || is_under(change.key, known.path); });
  std::vector<std::string_view> names = sys::split(change.key, ".");
  if (key != nullptr && key->type == KeyType::string_map && key->path != change.key) {
    // A variable's name may hold dots.
    names = sys::split(key->path, ".");
    names.push_back(std::string_view(change.key).substr(key->path.size() + 1));
  }
  Value* table = &document;
  for (const std::string_view name : std::span(names).first(names.size() - 1)) {
    table = &member(*table, name, change.flag);
  }
  // A key that is not known is set instead, and so gets its error.
  if (change.mode == Override::Mode::unset && key != nullptr) {
    std::erase_if(table->items, [&](const Value& item) { return item.name == names.back(); });
  } else if (change.mode != Override::Mode::set_if_missing || table->find(names.back()) == nullptr) {
    Value& place = member(*table, names.back(), change.flag);
    place = override_value(change, key);
    place.name = names.back();
  }
}

}  // namespace

Override parse_override(std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  const std::string_view key = sys::trim(assignment.substr(0, equals));
  if (equals == std::string_view::npos || sys::split(key, ".").empty()) {
    throw sys::Error(fmt::format("--set {}: not KEY=VALUE", key), "write it as --set resources.memory=2Gi");
  }
  return {.key = std::string(key), .text = std::string(assignment.substr(equals + 1)), .flag = "--set"};
}

Config parse_config(std::string_view text, const std::string& source, std::span<const Override> overrides) {
  Value document = parse_document(text, source);
  for (const Override& change : overrides) {
    apply(change, document);
  }
  Config config;
  config.text = text;
  read_section(document, config);
  config.warnings = find_missing_units(document);
  return config;
}

Override command_override(std::span<const std::string> command) {
  Override change{"command", "", "the command"};
  Value list = text_value(change, "");
  list.kind = Value::Kind::array;
  for (const std::string& word : command) {
    list.items.push_back(text_value(change, word));
  }
  change.text = to_inline(list);
  return change;
}

std::string compose_file(std::span<const Override> values) {
  Value document;
  for (const Override& value : values) {
    apply(value, document);
  }
  return to_toml(document);
}

std::string read_tenant_file(const sys::Path& file) try {
  return sys::read_file(file, max_file_size);
} catch (const sys::Error& error) {
  throw error.with_hint("give the path of a tenant file: TOML, of at most 1 MiB, that this user may read")
      .naming(file);
}

Config load_config(const std::optional<sys::Path>& file, std::span<const Override> overrides) {
  if (!file) {
    return parse_config("", "", overrides);
  }
  Config config = parse_config(read_tenant_file(*file), file->native(), overrides);
  config.file = file;
  return config;
}

}  // namespace ranchshim::tenants
