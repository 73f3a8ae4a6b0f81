// YAML to and from JSON values, for k3s's settings, etcd's settings and kubeconfig files.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace ranchshim::tenants {

// The first document, or null for none. Scalars are strings, but for unquoted nulls and booleans:
// every reader here wants a number as its text. `source` names the file in errors.
nlohmann::ordered_json parse_yaml(std::string_view text, std::string_view source);
std::string to_yaml(const nlohmann::ordered_json& value);

}  // namespace ranchshim::tenants
