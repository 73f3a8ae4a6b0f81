// What a backup says about itself. Its entries come in this order:
//
//   manifest/backup.json     the label: the format, and whose data it is
//   data/...                 the data directory, each folder before its contents
//   manifest/NNNNNN.sha256   among those, the digests of the files since the last such list
//   manifest/seal.json       one digest of the label and of every entry, owners and modes included
//
// The lists are many so that neither side has to hold them all.
#pragma once

#include <string>
#include <string_view>

#include "sys/digest.h"
#include "tenants/backup/entry.h"

namespace ranchshim::tenants {

inline constexpr int backup_format = 1;
inline constexpr std::string_view label_entry = "manifest/backup.json";
inline constexpr std::string_view seal_entry = "manifest/seal.json";
inline constexpr std::string_view data_entry = "data";
// No entry of the manifest is longer.
inline constexpr std::size_t max_manifest_entry = std::size_t{2} << 20U;

struct Label {
  std::string name;
  std::string created;  // RFC 3339
  bool in_place = false;
  bool external_datastore = false;  // so the cluster's objects are not in the backup
};

std::string serialize(const Label& label);
// Refuses a damaged label, and one of a newer format.
Label parse_label(std::string_view text);

// Backup and restore each keep one, and the two must come out the same.
class Manifest {
 public:
  explicit Manifest(std::string_view label);

  // `digest` is that of the entry's content, where it has any.
  void add(const Entry& entry, std::string_view digest);

  // What has been added since the last list, as sha256sum prints it.
  [[nodiscard]] const std::string& list() const { return list_; }
  [[nodiscard]] std::string list_entry() const;
  [[nodiscard]] bool is_list_full() const;
  void next_list();

  // It ends the manifest.
  std::string seal();

 private:
  sys::Digest everything_;
  std::string list_;
  std::uint64_t list_number_ = 1;
  std::uint64_t entries_ = 0;
};

}  // namespace ranchshim::tenants
