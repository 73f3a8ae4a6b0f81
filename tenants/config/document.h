// TOML text as a tree of Values.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tenants/config/value.h"

namespace ranchshim::tenants {

// `source` names the text in errors and origins. Members keep the order in which they were written.
Value parse_document(std::string_view text, const std::string& source);

// The inverse, for a document without dates.
std::string to_toml(const Value& document);
std::string to_inline(const Value& value);

// What `text` would be after "KEY =" in a file, or nothing where that is not TOML.
std::optional<Value> parse_inline(std::string_view text, const std::string& key, const std::string& origin);

}  // namespace ranchshim::tenants
