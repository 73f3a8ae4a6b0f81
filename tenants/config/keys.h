// Every key of the tenant file, declared once. Parsing, --set, suggestions and the JSON Schema come from
// here.
#pragma once

#include <span>
#include <string_view>

#include "tenants/config/config.h"
#include "tenants/config/value.h"

namespace ranchshim::tenants {

// How the key is written in a file, which decides how --set reads its text.
enum class KeyType {
  string,
  integer,
  boolean,
  quantity,  // a string or a number
  list,
  string_map,  // a table of the user's own keys, each a string
  table,       // a table of the user's own keys, each of any type
  any,         // has several forms
};

struct Key {
  std::string_view path;
  KeyType type;
  std::string_view summary;
  void (*read)(const Value&, Config&);
  // What the JSON Schema says of the key beyond its type.
  std::string_view shape = "{}";
};

std::span<const Key> all_keys();

}  // namespace ranchshim::tenants
