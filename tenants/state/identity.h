// The identity record: what a tenant keeps from one start to the next, and from one node to another.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "netns/allocation.h"
#include "sys/path.h"
#include "tenants/state/id_range.h"

namespace ranchshim::tenants {

inline constexpr int identity_format = 1;
inline constexpr std::string_view identity_file = "identity.json";

struct Identity {
  std::string name;
  netns::Address address;
  std::string hostname;
  std::string machine_id;  // 32 hex digits
  std::optional<netns::PortRange> range;
  std::vector<netns::Publication> ports;      // each with its host_port
  std::string profile = "none";               // of the last start
  bool adopted = false;                       // its cluster was there before its first start
  std::vector<sys::Path> volumes = {};        // the targets of its storage.mounts, which a backup cannot see
  std::optional<sys::Path> cluster_dir = {};  // k3s's or RKE2's data-dir, where the user has chosen one
  std::optional<IdRange> ids = {};            // once it has run in a user namespace
  bool external_datastore = false;            // by the settings of the last start

  [[nodiscard]] bool has_volume_at(const sys::Path& path) const {
    return std::ranges::any_of(volumes,
                               [&](const sys::Path& volume) { return sys::is_within(path, volume); });
  }
};

std::string serialize(const Identity& identity);
// Refuses a damaged record and one of a newer format. `file` is for errors.
Identity parse_identity(std::string_view text, const sys::Path& file);

// Takes no lock: the record is only ever replaced whole.
std::optional<Identity> read_identity(const sys::Path& data_dir);
// As read_identity, but a record that cannot be read, for want of privilege say, counts as none.
std::optional<Identity> peek_identity(const sys::Path& data_dir);

struct StoredTenant {
  sys::Path data_dir;
  Identity identity;
};

// The tenants whose data directories lie directly in `parent`.
std::vector<StoredTenant> tenants_stored_in(const sys::Path& parent);

std::string new_machine_id();

}  // namespace ranchshim::tenants
