#include "tenants/distro/yaml.h"

#include <yaml.h>

#include <algorithm>
#include <cctype>
#include <memory>
#include <nlohmann/json.hpp>
#include <span>

#include "sys/error.h"
#include "sys/text.h"

namespace ranchshim::tenants {
namespace {

using Json = nlohmann::ordered_json;

// Aliases let a small file describe a huge or endless value.
constexpr int max_yaml_depth = 32;
constexpr int max_values = 20'000;

// YAML 1.1, which is what k3s and kubectl read.
Json plain_scalar(std::string_view text) {
  const std::string word = sys::lower_case(text);
  const auto is_one_of = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::find(words, word) != words.end();
  };
  if (is_one_of({"", "~", "null"})) {
    return nullptr;
  }
  if (is_one_of({"true", "yes", "y", "on"})) {
    return true;
  }
  if (is_one_of({"false", "no", "n", "off"})) {
    return false;
  }
  return text;
}

std::string_view text_of(const yaml_node_t& scalar) {
  return {reinterpret_cast<const char*>(scalar.data.scalar.value), scalar.data.scalar.length};
}

class Converter {
 public:
  Converter(yaml_document_t& document, std::string_view source) : document_(document), source_(source) {}

  Json convert(const yaml_node_t& node, int depth) {
    if (depth > max_yaml_depth || ++values_ > max_values) {
      throw error_at(node, "it is too deep or too large");
    }
    if (node.type == YAML_SCALAR_NODE) {
      const bool is_plain = node.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
      return is_plain ? plain_scalar(text_of(node)) : Json(text_of(node));
    }
    if (node.type == YAML_SEQUENCE_NODE) {
      Json array = Json::array();
      for (const int item : std::span(node.data.sequence.items.start, node.data.sequence.items.top)) {
        array.push_back(convert(at(item), depth + 1));
      }
      return array;
    }
    Json object = Json::object();
    for (const auto& pair : std::span(node.data.mapping.pairs.start, node.data.mapping.pairs.top)) {
      if (at(pair.key).type != YAML_SCALAR_NODE) {
        throw error_at(at(pair.key), "a key must be a word");
      }
      object[std::string(text_of(at(pair.key)))] = convert(at(pair.value), depth + 1);
    }
    return object;
  }

 private:
  const yaml_node_t& at(int index) { return *yaml_document_get_node(&document_, index); }

  [[nodiscard]] sys::Error error_at(const yaml_node_t& node, std::string_view problem) const {
    return sys::Error(fmt::format("cannot read {}:{}: {}", source_, node.start_mark.line + 1, problem),
                      "correct the YAML");
  }

  yaml_document_t& document_;
  std::string_view source_;
  int values_ = 0;
};

// libyaml copies the text, though its signature does not say const.
int add_scalar(yaml_document_t& document, std::string text, yaml_scalar_style_t style) {
  return yaml_document_add_scalar(&document, nullptr, reinterpret_cast<yaml_char_t*>(text.data()),
                                  static_cast<int>(text.size()), style);
}

// Quotes whatever a reader could take for a number, a date or a keyword.
int add_string(yaml_document_t& document, const std::string& text) {
  const bool is_word =
      plain_scalar(text).is_string() && std::isalpha(static_cast<unsigned char>(text[0])) != 0;
  return add_scalar(document, text, is_word ? YAML_ANY_SCALAR_STYLE : YAML_DOUBLE_QUOTED_SCALAR_STYLE);
}

int require(int result) {
  if (result == 0) {
    throw sys::Error("cannot write YAML: a value is not UTF-8, or memory ran out");
  }
  return result;
}

int add_value(yaml_document_t& document, const Json& value) {
  if (value.is_object()) {
    const int mapping = require(yaml_document_add_mapping(&document, nullptr, YAML_BLOCK_MAPPING_STYLE));
    for (const auto& item : value.items()) {
      const int key = require(add_string(document, item.key()));
      require(yaml_document_append_mapping_pair(&document, mapping, key, add_value(document, item.value())));
    }
    return mapping;
  }
  if (value.is_array()) {
    const int sequence = require(yaml_document_add_sequence(&document, nullptr, YAML_BLOCK_SEQUENCE_STYLE));
    for (const Json& item : value) {
      require(yaml_document_append_sequence_item(&document, sequence, add_value(document, item)));
    }
    return sequence;
  }
  return require(value.is_string() ? add_string(document, value.get<std::string>())
                                   : add_scalar(document, value.dump(), YAML_PLAIN_SCALAR_STYLE));
}

int append_output(void* output, unsigned char* buffer, std::size_t size) {
  static_cast<std::string*>(output)->append(reinterpret_cast<const char*>(buffer), size);
  return 1;
}

// libyaml's objects live on the stack, and each has a function that releases what it holds.
template <typename Object>
auto released_by(Object& object, void (*release)(Object*)) {
  return std::unique_ptr<Object, void (*)(Object*)>(&object, release);
}

}  // namespace

Json parse_yaml(std::string_view text, std::string_view source) {
  if (text.empty()) {
    return nullptr;
  }
  yaml_parser_t parser{};
  sys::check(yaml_parser_initialize(&parser) - 1, "read {}", source);
  const auto parser_owner = released_by(parser, yaml_parser_delete);
  yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(text.data()), text.size());

  yaml_document_t document{};
  if (yaml_parser_load(&parser, &document) == 0) {
    throw sys::Error(fmt::format("cannot read {}:{}: {}", source, parser.problem_mark.line + 1,
                                 parser.problem != nullptr ? parser.problem : "out of memory"),
                     "correct the YAML");
  }
  const auto document_owner = released_by(document, yaml_document_delete);
  const yaml_node_t* root = yaml_document_get_root_node(&document);
  return root != nullptr ? Converter(document, source).convert(*root, 0) : Json(nullptr);
}

std::string to_yaml(const Json& value) {
  yaml_document_t document{};
  require(yaml_document_initialize(&document, nullptr, nullptr, nullptr, 1, 1));
  // Dumping empties the document, which makes the second release harmless.
  const auto document_owner = released_by(document, yaml_document_delete);
  add_value(document, value);

  std::string output;
  yaml_emitter_t emitter{};
  require(yaml_emitter_initialize(&emitter));
  const auto emitter_owner = released_by(emitter, yaml_emitter_delete);
  yaml_emitter_set_output(&emitter, append_output, &output);
  yaml_emitter_set_width(&emitter, -1);
  require(yaml_emitter_dump(&emitter, &document));
  require(yaml_emitter_flush(&emitter));
  return output;
}

}  // namespace ranchshim::tenants
