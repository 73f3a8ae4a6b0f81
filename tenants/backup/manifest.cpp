#include "tenants/backup/manifest.h"

#include <nlohmann/json.hpp>

#include "tenants/backup/compression.h"
#include "tenants/name.h"

namespace ranchshim::tenants {
namespace {

using Json = nlohmann::ordered_json;

// sha256sum escapes these three in a name, and marks such a line with a backslash.
std::string checksum_line(std::string_view digest, std::string_view path) {
  std::string name;
  for (const char letter : path) {
    const std::size_t special = std::string_view("\\\n\r").find(letter);
    name += special == std::string_view::npos ? std::string{letter} : std::string{'\\', "\\nr"[special]};
  }
  return fmt::format("{}{}  {}\n", name == path ? "" : "\\", digest, name);
}

// With its length, so that no two sequences of fields read the same.
std::string field(std::string_view text) {
  return fmt::format("{}:{},", text.size(), text);
}

// Part of the format: the seal of every existing backup depends on it.
std::string describe(const Entry& entry, std::string_view digest) {
  if (!entry.hard_link.empty()) {
    return field(entry.path) + field("link") + field(entry.hard_link);
  }
  std::string text = field(entry.path) +
                     field(fmt::format("{:o} {} {} {}.{:09} {} {} {}", entry.mode, entry.owner, entry.group,
                                       entry.modified.tv_sec, entry.modified.tv_nsec, entry.size,
                                       entry.device, entry.xattrs.size())) +
                     field(entry.symlink) + field(digest);
  for (const auto& [key, value] : entry.xattrs) {
    text += field(key) + field(value);
  }
  return text;
}

}  // namespace

std::string serialize(const Label& label) {
  const Json json{{"format", backup_format},
                  {"name", label.name},
                  {"created", label.created},
                  {"in_place", label.in_place},
                  {"external_datastore", label.external_datastore}};
  return json.dump(2) + '\n';
}

Label parse_label(std::string_view text) {
  std::int64_t format = 0;
  try {
    const Json json = Json::parse(text);
    format = json.at("format").get<std::int64_t>();
    if (format <= backup_format) {
      Label label{json.at("name").get<std::string>(), json.at("created").get<std::string>(),
                  json.at("in_place").get<bool>(), json.value("external_datastore", false)};
      require_valid_name(label.name);
      return label;
    }
  } catch (const std::exception& error) {
    throw BadArchive(fmt::format("its {} is damaged: {}", label_entry, error.what()));
  }
  throw sys::Error(
      fmt::format("the backup has format {}, and this ranchshim reads format {}", format, backup_format),
      "use the newer ranchshim that wrote it");
}

Manifest::Manifest(std::string_view label) {
  everything_.add(field(label));
}

void Manifest::add(const Entry& entry, std::string_view digest) {
  everything_.add(describe(entry, digest));
  ++entries_;
  if (entry.has_content()) {
    list_ += checksum_line(digest, entry.path);
  }
}

std::string Manifest::list_entry() const {
  return fmt::format("manifest/{:06}.sha256", list_number_);
}

bool Manifest::is_list_full() const {
  return list_.size() >= max_manifest_entry / 2;
}

void Manifest::next_list() {
  list_.clear();
  ++list_number_;
}

std::string Manifest::seal() {
  return Json{{"entries", entries_}, {"sha256", everything_.finish()}}.dump(2) + '\n';
}

}  // namespace ranchshim::tenants
