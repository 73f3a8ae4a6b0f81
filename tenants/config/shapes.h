// What the JSON Schema says of a key beyond its type. A shape describes the usual spelling; the
// parser forgives more, such as a number in quotes. tests/deploy holds the two against each other.
#pragma once

#include <string_view>

namespace ranchshim::tenants::shapes {

constexpr std::string_view label = R"({"pattern": "^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$"})";
constexpr std::string_view path = R"({"pattern": "^/"})";
constexpr std::string_view paths = R"({"items": {"type": "string", "pattern": "^/"}})";
constexpr std::string_view ports = R"({"items": {"type": "integer", "minimum": 1, "maximum": 65535}})";
constexpr std::string_view weight = R"({"minimum": 1, "maximum": 10000})";

constexpr std::string_view mounts = R"({"items": {
  "type": "object", "required": ["source", "target"], "additionalProperties": false,
  "properties": {
    "source": {"type": "string", "pattern": "^/"},
    "target": {"type": "string", "pattern": "^/"},
    "read_only": {"type": "boolean"}}}})";

constexpr std::string_view publish = R"({"additionalProperties": {"anyOf": [
  {"type": "integer", "minimum": 1, "maximum": 65535},
  {"const": false},
  {"type": "object", "required": ["port"], "additionalProperties": false,
   "properties": {
     "port": {"type": "integer", "minimum": 1, "maximum": 65535},
     "host_port": {"type": "integer", "minimum": 1, "maximum": 65535},
     "host_ip": {"type": "string"},
     "protocol": {"enum": ["tcp", "udp"]}}}]}})";

constexpr std::string_view io_max = R"({"additionalProperties": false, "properties": {
  "read_bytes": {"type": ["string", "integer"]},
  "write_bytes": {"type": ["string", "integer"]},
  "read_iops": {"type": "integer", "minimum": 2},
  "write_iops": {"type": "integer", "minimum": 2}}})";

constexpr std::string_view check = R"({"anyOf": [
  {"type": "string", "pattern": "^https?://|^tcp://|^none$"},
  {"const": false},
  {"type": "array", "items": {"type": "string"}, "minItems": 1},
  {"type": "object", "required": ["url"], "additionalProperties": false,
   "properties": {
     "url": {"type": "string"},
     "ca_file": {"type": "string", "pattern": "^/"},
     "cert_file": {"type": "string", "pattern": "^/"},
     "key_file": {"type": "string", "pattern": "^/"}}}]})";

}  // namespace ranchshim::tenants::shapes
