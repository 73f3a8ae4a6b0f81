#include "tenants/distro/abilities.h"

#include <array>

#include "sys/text.h"

namespace ranchshim::tenants {
namespace {

// Of k3s 1.18.
constexpr std::string_view agent_flags =
    "alsologtostderr cluster-secret container-runtime-endpoint data-dir disable-selinux docker flannel-conf "
    "flannel-iface kube-proxy-arg kubelet-arg log no-flannel node-external-ip node-ip node-label node-name "
    "node-taint pause-image private-registry resolv-conf rootless server token token-file v vmodule "
    "with-node-id";
constexpr std::string_view server_flags =
    "advertise-address advertise-port agent-token agent-token-file bind-address cluster-cidr cluster-dns "
    "cluster-domain datastore-cafile datastore-certfile datastore-endpoint datastore-keyfile "
    "default-local-storage-path disable disable-agent disable-cloud-controller disable-network-policy "
    "disable-scheduler flannel-backend https-listen-port kube-apiserver-arg "
    "kube-cloud-controller-manager-arg kube-controller-manager-arg kube-scheduler-arg no-deploy "
    "secrets-encryption service-cidr tls-san write-kubeconfig write-kubeconfig-mode";

bool is_listed(std::string_view list, std::string_view key) {
  return std::ranges::count(sys::split(list), key) > 0;
}

// It came to three branches at once.
bool knows_egress_selector(const Version& version) {
  return version >= Version{1, 24, 1} || (version.minor == 23 && version.patch >= 7) ||
         (version.minor == 22 && version.patch >= 10);
}

}  // namespace

Abilities Abilities::of(const Profile& profile, const std::optional<Version>& version) {
  if (!version) {
    return {};
  }
  const bool is_k3s = profile.distribution == "k3s";
  return {.reads_config_yaml = !is_k3s || *version >= Version{1, 19, 1},
          .reads_drop_ins = !is_k3s || *version >= Version{1, 21},
          .has_egress_selector = knows_egress_selector(*version),
          .cloud_controller_waits = !is_k3s || *version >= Version{1, 22, 1},
          .refuses_cgroup_v1 = *version >= Version{1, 35},
          .knows_gomemlimit = *version >= Version{1, 25}};
}

bool Abilities::takes(std::string_view key, Role role) const {
  return reads_config_yaml || is_listed(agent_flags, key) ||
         (role == Role::server && is_listed(server_flags, key));
}

std::optional<std::string_view> secret_variable(std::string_view key) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> variables{
      {{"token", "K3S_TOKEN"},
       {"agent-token", "K3S_AGENT_TOKEN"},
       {"cluster-secret", "K3S_CLUSTER_SECRET"},
       {"datastore-endpoint", "K3S_DATASTORE_ENDPOINT"}}};
  const auto* const found = std::ranges::find(variables, key, &decltype(variables)::value_type::first);
  return found != variables.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace ranchshim::tenants
