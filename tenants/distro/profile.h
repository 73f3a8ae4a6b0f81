// What Rancher, k3s and RKE2 each need from a tenant, as tables. docs/profiles.md gives the sources.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sys/path.h"

namespace ranchshim::tenants {

struct ProfilePort {
  std::string_view name;
  std::uint16_t port;
  std::string_view setting{};  // that moves it
};

// Every path is as the tenant sees it.
struct Profile {
  std::string_view name;
  // File names of commands that select the profile.
  std::vector<std::string_view> commands{};
  // The Kubernetes distribution that it runs: "k3s", "rke2", or empty for none.
  std::string_view distribution{};

  // Published by a server; an agent listens for nobody.
  std::vector<ProfilePort> ports{};
  // Kept with the tenant's data, besides those that every tenant has.
  std::vector<std::string_view> private_directories{};
  // Variables that the workload does not inherit. One that ends in '*' is a prefix.
  std::vector<std::string_view> removed_environment{};
  // Whether tenants that share an image write outside their private directories.
  bool needs_overlay_root = false;

  // Fresh at each start. It holds config.yaml, its drop-ins and the admin kubeconfig.
  std::string_view settings_directory{};
  std::string_view kubeconfig{};
  // Names another settings file.
  std::string_view settings_variable{};
  // Names another place for the cluster's data.
  std::string_view data_dir_variable{};
  // Whether the command's arguments reach the distribution. Rancher's own never do.
  bool passes_arguments = false;
  // Moves the API server. Empty where nothing does.
  std::string_view api_port_setting{};
  // Whether the API server can advertise a port other than the one that it listens on.
  bool can_advertise_port = false;
  // Why the control plane needs a node, and what to do instead. Empty where it does not.
  std::string_view agent_reason{};
  std::string_view agent_remedy{};

  // The distribution's data-dir.
  sys::Path cluster_dir{};
  // Where etcd's data may be. The first that leads to any is the one in use.
  std::vector<sys::Path> etcd_places{};
  // Whether every start resets etcd's membership, so that a new address does no harm.
  bool resets_etcd = false;

  // Checked over plain HTTP at the first of `ports`, besides the API server.
  std::string_view health_path{};
  // Where fatal errors go when they do not go to stderr.
  std::vector<sys::Path> log_files{};
  // Folders of *.crt and *.pem files, and single files.
  std::vector<sys::Path> certificate_places{};

  [[nodiscard]] bool is_kubernetes() const { return !distribution.empty(); }
  [[nodiscard]] bool removes_variable(std::string_view variable) const;

  [[nodiscard]] sys::Path sqlite_file() const { return cluster_dir / "server/db/state.db"; }
  [[nodiscard]] sys::Path reset_flag() const { return cluster_dir / "server/db/reset-flag"; }
  [[nodiscard]] sys::Path containerd_directory() const { return cluster_dir / "agent/containerd"; }
  // Files that etcd, SQLite and containerd keep locked while they run.
  [[nodiscard]] std::vector<sys::Path> databases() const;
  // With all that lies in the data-dir moved to the user's own, if there is one.
  [[nodiscard]] Profile moved_to(const std::optional<sys::Path>& user_cluster_dir) const;
};

enum class Role { server, agent };

constexpr std::uint16_t api_port = 6443;
constexpr const char* default_cluster_range = "10.42.0.0/16";
constexpr const char* default_service_range = "10.43.0.0/16";

std::span<const Profile> profiles();
// Throws for an unknown name.
const Profile& profile_named(std::string_view name);
// The "auto" profile: goes by the command's name, looking past an init such as tini and into a plain
// shell command.
const Profile& profile_for_command(std::span<const std::string> command);
// The profile whose program a shell's script mentions, or null.
const Profile* profile_in_script(std::span<const std::string> command);
// What follows the profile's own program in `command`, where that reaches the distribution.
std::vector<std::string> distribution_arguments(const Profile& profile, std::span<const std::string> command);
Role role_of(const Profile& profile, std::span<const std::string> command);
// Whether the subcommand is `server` or `agent`.
bool names_role(const Profile& profile, std::span<const std::string> command);
// A server, an agent or a Rancher, as against a command that does one thing and exits.
bool runs_until_stopped(const Profile& profile, std::span<const std::string> command);

}  // namespace ranchshim::tenants
