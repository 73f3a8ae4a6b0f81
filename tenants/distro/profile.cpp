#include "tenants/distro/profile.h"

#include <algorithm>
#include <array>

#include "sys/error.h"
#include "sys/text.h"
#include "tenants/config/kubernetes.h"
#include "tenants/distro/command_line.h"

namespace ranchshim::tenants {
namespace {

// With the first three, Rancher would manage the outer cluster instead of starting its own.
// INVOCATION_ID makes k3s choose the systemd cgroup driver.
std::vector<std::string_view> outer_cluster_variables() {
  return {"KUBERNETES_SERVICE_*", "KUBERNETES_PORT*", "KUBECONFIG", "INVOCATION_ID"};
}

Profile rancher() {
  return {
      .name = "rancher",
      .commands = {"entrypoint.sh", "rancher"},
      .distribution = "k3s",
      .ports = {{"http", 80, "http-listen-port"}, {"https", 443, "https-listen-port"}},
      .removed_environment = outer_cluster_variables(),
      .needs_overlay_root = true,
      .settings_directory = "/etc/rancher/k3s",
      .kubeconfig = "/etc/rancher/k3s/k3s.yaml",
      .settings_variable = "K3S_CONFIG_FILE",
      .data_dir_variable = "K3S_DATA_DIR",
      .api_port_setting = "https-listen-port",
      .can_advertise_port = true,
      .agent_reason = "Rancher runs its webhook and Fleet as pods on its own node",
      .agent_remedy = "keep the agent; only the k3s profile can do without one",
      .cluster_dir = "/var/lib/rancher/k3s",
      .etcd_places = {"/var/lib/rancher/k3s/server/db/etcd", "/var/lib/rancher/management-state/etcd",
                      "/var/lib/rancher/etcd"},
      .resets_etcd = true,
      .health_path = "/healthz",
      .log_files = {"/var/lib/rancher/k3s.log", "/var/lib/rancher/k3s-cluster-reset.log"},
      .certificate_places = {"/var/lib/rancher/k3s/server/tls", "/var/lib/rancher/k3s/server/tls/etcd",
                             "/var/lib/rancher/k3s/server/tls/dynamic-cert.json",
                             "/var/lib/rancher/k3s/agent", "/etc/rancher/ssl"},
  };
}

Profile k3s() {
  return {
      .name = "k3s",
      .commands = {"k3s"},
      .distribution = "k3s",
      .ports = {{"api", api_port, "https-listen-port"}},
      .removed_environment = outer_cluster_variables(),
      .settings_directory = "/etc/rancher/k3s",
      .kubeconfig = "/etc/rancher/k3s/k3s.yaml",
      .settings_variable = "K3S_CONFIG_FILE",
      .data_dir_variable = "K3S_DATA_DIR",
      .passes_arguments = true,
      .api_port_setting = "https-listen-port",
      .can_advertise_port = true,
      .cluster_dir = "/var/lib/rancher/k3s",
      .etcd_places = {"/var/lib/rancher/k3s/server/db/etcd"},
      .log_files = {"/var/lib/rancher/k3s.log", "/var/lib/rancher/k3s/agent/containerd/containerd.log"},
      .certificate_places = {"/var/lib/rancher/k3s/server/tls", "/var/lib/rancher/k3s/server/tls/etcd",
                             "/var/lib/rancher/k3s/server/tls/dynamic-cert.json",
                             "/var/lib/rancher/k3s/agent"},
  };
}

Profile rke2() {
  return {
      .name = "rke2",
      .commands = {"rke2"},
      .distribution = "rke2",
      .ports = {{"api", api_port}, {"supervisor", 9345}},
      .private_directories = {"/etc/cni", "/opt/cni", "/var/lib/calico"},
      .removed_environment = outer_cluster_variables(),
      .settings_directory = "/etc/rancher/rke2",
      .kubeconfig = "/etc/rancher/rke2/rke2.yaml",
      .settings_variable = "RKE2_CONFIG_FILE",
      .data_dir_variable = "RKE2_DATA_DIR",
      .passes_arguments = true,
      .agent_reason = "RKE2 runs its control plane as static pods, and waits for their node for ever",
      .agent_remedy =
          "keep other pods off the node with a taint: "
          R"(kubernetes.config = { node-taint = ["CriticalAddonsOnly=true:NoExecute"] })",
      .cluster_dir = "/var/lib/rancher/rke2",
      .etcd_places = {"/var/lib/rancher/rke2/server/db/etcd"},
      .log_files = {"/var/lib/rancher/rke2/agent/logs/kubelet.log",
                    "/var/lib/rancher/rke2/agent/containerd/containerd.log"},
      .certificate_places = {"/var/lib/rancher/rke2/server/tls", "/var/lib/rancher/rke2/server/tls/etcd",
                             "/var/lib/rancher/rke2/server/tls/dynamic-cert.json",
                             "/var/lib/rancher/rke2/agent"},
  };
}

bool is_named(const std::string& word, std::span<const std::string_view> names) {
  return std::ranges::find(names, sys::Path(word).filename().native()) != names.end();
}

}  // namespace

bool Profile::removes_variable(std::string_view variable) const {
  return std::ranges::any_of(removed_environment, [&](std::string_view pattern) {
    return pattern.ends_with('*') ? variable.starts_with(pattern.substr(0, pattern.size() - 1))
                                  : variable == pattern;
  });
}

std::vector<sys::Path> Profile::databases() const {
  if (!is_kubernetes()) {
    return {};
  }
  std::vector<sys::Path> files{sqlite_file(), sqlite_file() += "-shm",
                               containerd_directory() / "io.containerd.metadata.v1.bolt/meta.db"};
  for (const sys::Path& place : etcd_places) {
    files.push_back(place / "member/snap/db");
  }
  return files;
}

Profile Profile::moved_to(const std::optional<sys::Path>& user_cluster_dir) const {
  Profile moved = *this;
  if (!user_cluster_dir || !is_kubernetes()) {
    return moved;
  }
  moved.cluster_dir = *user_cluster_dir;
  for (std::vector<sys::Path>* places : {&moved.etcd_places, &moved.log_files, &moved.certificate_places}) {
    for (sys::Path& place : *places) {
      if (sys::is_within(place, cluster_dir)) {
        place = sys::rebase(place, cluster_dir, moved.cluster_dir);
      }
    }
  }
  return moved;
}

std::span<const Profile> profiles() {
  static const std::array all{rancher(), k3s(), rke2(), Profile{.name = "none"}};
  return all;
}

const Profile& profile_named(std::string_view name) {
  require_profile_name(name);
  return *std::ranges::find(profiles(), name, &Profile::name);
}

const Profile& profile_for_command(std::span<const std::string> command) {
  const std::vector<std::string> words = find_program_call(command).words;
  for (const Profile& profile : profiles()) {
    if (!words.empty() && is_named(words.front(), profile.commands)) {
      return profile;
    }
  }
  return profile_named("none");
}

const Profile* profile_in_script(std::span<const std::string> command) {
  const std::size_t script_at = find_program_call(command).script_at;
  for (const std::string_view word :
       sys::split(script_at != 0 ? std::string_view(command[script_at]) : "", " \t\n;&|()'\"")) {
    for (const Profile& profile : profiles()) {
      // As the last name of a path, these are mostly folders: /var/lib/rancher, /etc/rancher/k3s.
      const sys::Path folder = sys::Path(word).parent_path();
      if (is_named(std::string(word), profile.commands) &&
          (folder.empty() || folder == "." || folder.native().ends_with("bin"))) {
        return &profile;
      }
    }
  }
  return nullptr;
}

std::vector<std::string> distribution_arguments(const Profile& profile,
                                                std::span<const std::string> command) {
  const std::vector<std::string> words = find_program_call(command).words;
  // A script of the user's own most likely passes its arguments on, too.
  return {profile.passes_arguments && !words.empty() ? words.begin() + 1 : words.end(), words.end()};
}

Role role_of(const Profile& profile, std::span<const std::string> command) {
  const auto arguments = distribution_arguments(profile, command);
  const auto subcommand = std::ranges::find_if(
      arguments, [](const std::string& word) { return word == "server" || word == "agent"; });
  return subcommand != arguments.end() && *subcommand == "agent" ? Role::agent : Role::server;
}

bool names_role(const Profile& profile, std::span<const std::string> command) {
  const auto arguments = distribution_arguments(profile, command);
  const auto subcommand =
      std::ranges::find_if(arguments, [](const std::string& word) { return !word.starts_with('-'); });
  return subcommand != arguments.end() && (*subcommand == "server" || *subcommand == "agent");
}

bool runs_until_stopped(const Profile& profile, std::span<const std::string> command) {
  const std::vector<std::string> words = find_program_call(command).words;
  const bool only_prints = std::ranges::any_of(
      words, [](const std::string& word) { return word == "--help" || word == "-h" || word == "--version"; });
  return !words.empty() && !only_prints &&
         (profile.passes_arguments ? names_role(profile, command)
                                   : is_named(words.front(), profile.commands));
}

}  // namespace ranchshim::tenants
