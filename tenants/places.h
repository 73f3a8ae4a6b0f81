// The well-known paths.
#pragma once

#include <string_view>

namespace ranchshim::tenants {

// Where a tenant sees its data directory.
inline constexpr std::string_view data_mount_point = "/var/lib/rancher";
// Holds the data directories of tenants that name none.
inline constexpr std::string_view default_data_parent = "/var/lib/ranchshim";
inline constexpr std::string_view default_runtime_dir = "/run/ranchshim";
// The programs that k3s extracts, once for all tenants. No tenant's name begins with a dot.
inline constexpr std::string_view program_store = "/var/lib/ranchshim/.programs";
// Apart from the store, since a tenant can lock whatever it sees.
inline constexpr std::string_view program_locks = "/var/lib/ranchshim/.program-locks";
// Where the unit reads tenant files, and `create` writes them.
inline constexpr std::string_view default_config_dir = "/etc/ranchshim";
inline constexpr std::string_view default_name = "default";

// Relative to a data directory.
inline constexpr std::string_view state_folder = ".ranchshim";
inline constexpr std::string_view lock_path = ".ranchshim/lock";
inline constexpr std::string_view removal_mark_path = ".ranchshim/removing";
inline constexpr std::string_view restore_folder = ".ranchshim/restore";
// An empty file that keeps the node's /var/lib/rancher from being removed.
inline constexpr std::string_view mount_point_mark = ".ranchshim-mount-point";
inline constexpr std::string_view lost_and_found = "lost+found";
inline constexpr std::string_view logs_folder = ".ranchshim/logs";
inline constexpr std::string_view running_mark_path = ".ranchshim/running";
inline constexpr std::string_view last_backup_path = ".ranchshim/last-backup";
inline constexpr std::string_view labelled_mark_path = ".ranchshim/in-project";
inline constexpr std::string_view private_folder = ".ranchshim/private";
inline constexpr std::string_view scratch_folder = ".ranchshim/scratch";

}  // namespace ranchshim::tenants
