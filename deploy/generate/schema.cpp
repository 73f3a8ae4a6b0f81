#include "deploy/generate/generate.h"
#include "sys/text.h"
#include "tenants/config/keys.h"
#include "tenants/state/json.h"

namespace ranchshim::deploy {
namespace {

using tenants::Json;

std::string_view shape_of(tenants::KeyType type) {
  using enum tenants::KeyType;
  switch (type) {
    case string:
      return R"({"type": "string"})";
    case integer:
      return R"({"type": "integer"})";
    case boolean:
      return R"({"type": "boolean"})";
    case quantity:
      return R"({"type": ["string", "number"]})";
    case list:
      return R"({"type": "array", "items": {"type": "string"}})";
    case string_map:
      return R"({"type": "object", "additionalProperties": {"type": ["string", "integer", "boolean"]}})";
    case table:
      return R"({"type": "object"})";
    case any:
      break;
  }
  return "{}";
}

// The place of a key's schema, with the sections on the way to it made.
Json& place_of(std::string_view path, Json& root) {
  Json* place = &root;
  for (const std::string_view name : sys::split(path, ".")) {
    (*place)["type"] = "object";
    (*place)["additionalProperties"] = false;
    place = &(*place)["properties"][std::string(name)];
  }
  return *place;
}

}  // namespace

std::string json_schema() {
  Json root{{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "ranchshim tenant file"}};
  for (const tenants::Key& key : tenants::all_keys()) {
    Json& schema = place_of(key.path, root);
    schema["description"] = key.summary;
    schema.update(Json::parse(shape_of(key.type)));
    schema.update(Json::parse(key.shape));
  }
  return tenants::dump_page(root);
}

}  // namespace ranchshim::deploy
