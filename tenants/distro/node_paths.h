// What a Kubernetes node writes outside /var/lib/rancher. Every tenant has these to itself, since a script
// may start k3s under any profile.
#pragma once

#include <array>
#include <string_view>

namespace ranchshim::tenants {

inline constexpr std::array<std::string_view, 3> private_by_default{"/var/lib/kubelet", "/var/lib/cni",
                                                                    "/var/log"};
inline constexpr std::string_view node_password_folder = "/etc/rancher/node";
inline constexpr std::string_view settings_parent = "/etc/rancher";

// kubelet and kube-proxy write these from inside any namespace, and die where they cannot.
inline constexpr std::array<std::string_view, 8> host_wide_settings{
    "/proc/sys/vm/overcommit_memory",
    "/proc/sys/vm/panic_on_oom",
    "/proc/sys/kernel/panic",
    "/proc/sys/kernel/panic_on_oops",
    "/proc/sys/kernel/keys/root_maxkeys",
    "/proc/sys/kernel/keys/root_maxbytes",
    "/proc/sys/net/netfilter/nf_conntrack_max",
    "/sys/module/nf_conntrack/parameters/hashsize",
};

}  // namespace ranchshim::tenants
