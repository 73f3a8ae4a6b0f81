// JSON as ranchshim writes it. Slow to compile: include it from source files only.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "netns/allocation.h"

namespace ranchshim::tenants {

using Json = nlohmann::ordered_json;

// Both escape all but ASCII and replace bytes that are not UTF-8: paths and a tenant's text may hold any.
inline std::string dump_line(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

inline std::string dump_page(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

template <typename Value>
Json text_or_null(const std::optional<Value>& value) {
  return value ? Json(to_string(*value)) : Json();
}

inline Json ports_as_json(const std::vector<netns::Publication>& ports) {
  Json list = Json::array();
  for (const netns::Publication& port : ports) {
    list.push_back({{"name", port.name},
                    {"protocol", to_string(port.protocol)},
                    {"port", port.port},
                    {"host_port", or_null(port.host_port)},
                    {"host_ip", text_or_null(port.host_ip)}});
  }
  return list;
}

}  // namespace ranchshim::tenants
