#include "tenants/config/keys.h"

#include <array>

#include "netns/settings.h"
#include "tenants/config/kubernetes.h"
#include "tenants/config/readers.h"
#include "tenants/config/shapes.h"

namespace ranchshim::tenants {
namespace {

using enum KeyType;

// clang-format off
constexpr auto keys = std::to_array<Key>({
    {"name", string, "The tenant's name: a DNS label",
     [](const Value& v, Config& c) { c.name = read_name(v); }, shapes::label},
    {"profile", string, "auto, rancher, k3s, rke2 or none; auto goes by the command",
     [](const Value& v, Config& c) { c.profile = read_profile(v); },
     R"({"enum": ["auto", "rancher", "k3s", "rke2", "none"]})"},
    {"command", list, "The program to run, and its arguments",
     [](const Value& v, Config& c) { c.command = v.as_command(); }},
    {"workdir", string, "The command's working directory, as the tenant sees it",
     [](const Value& v, Config& c) { c.workdir = v.as_absolute_path(); }, shapes::path},
    {"hostname", string, "The tenant's hostname",
     [](const Value& v, Config& c) { c.hostname = read_hostname(v); }},
    {"env", string_map, "Variables added to the launcher's environment",
     [](const Value& v, Config& c) { c.env = read_environment(v); }},

    {"storage.data_dir", string, "The directory that becomes the tenant's /var/lib/rancher",
     [](const Value& v, Config& c) { c.storage.data_dir = v.as_absolute_path(); }, shapes::path},
    {"storage.root", string, "shared: the launcher's root; overlay: a private copy-on-write one",
     [](const Value& v, Config& c) { c.storage.root = static_cast<Root>(v.as_choice({"shared", "overlay"})); },
     R"({"enum": ["shared", "overlay"]})"},
    {"storage.private", list, "More directories that the tenant has to itself",
     [](const Value& v, Config& c) {
       c.storage.private_dirs = v.as_list([](const Value& item) { return item.as_absolute_path(); });
     }, shapes::paths},
    {"storage.mounts", list, "Files and directories to bind into the tenant",
     [](const Value& v, Config& c) { c.storage.mounts = v.as_list(read_volume); }, shapes::mounts},

    {"network.pool", string, "The subnet from which the tenant's address is picked",
     [](const Value& v, Config& c) { c.network.pool = read_pool(v); }},
    {"network.address", string, "The tenant's address",
     [](const Value& v, Config& c) { c.network.address = read_address(v); }},
    {"network.port_range", string, "The node's ports that are this tenant's: FIRST-LAST, auto or none",
     read_port_range},
    {"network.dns", list, "The resolvers to which the tenant's queries are relayed",
     [](const Value& v, Config& c) {
       c.network.dns = v.as_list([](const Value& item) { return item.parsed_by(netns::parse_ip_address); });
     }},
    {"network.mtu", integer, "The MTU of the tenant's link",
     [](const Value& v, Config& c) { c.network.mtu = v.as_number<std::uint32_t>(netns::min_mtu, netns::max_mtu); },
     R"({"minimum": 576, "maximum": 65535})"},
    {"network.allow_node_ports", list, "The node's own ports that the tenant may reach",
     [](const Value& v, Config& c) { c.network.allow_node_ports = v.as_list(read_port); }, shapes::ports},
    {"network.deny", list, "Subnets that the tenant may not reach",
     [](const Value& v, Config& c) { c.network.deny = v.as_list(read_subnet); }},
    {"network.max_connections", integer, "The limit on connections that the tenant has opened",
     [](const Value& v, Config& c) { c.network.max_connections = v.as_number<std::uint32_t>(1, 1000000); },
     R"({"minimum": 1, "maximum": 1000000})"},
    {"network.publish", table, "The tenant's ports to publish on the node, by name",
     read_publish, shapes::publish},

    {"resources.memory", quantity, "The memory limit",
     [](const Value& v, Config& c) { c.resources.memory = read_memory_limit(v); }},
    {"resources.memory_reserved", quantity, "Memory that the kernel reclaims last",
     [](const Value& v, Config& c) { c.resources.memory_reserved = v.parsed_by(sys::parse_bytes); }},
    {"resources.swap", quantity, "The swap limit, on top of memory",
     [](const Value& v, Config& c) { c.resources.swap = v.parsed_by(sys::parse_bytes); }},
    {"resources.cpu", quantity, "The CPU limit, in cores or millicores",
     [](const Value& v, Config& c) { c.resources.cpu = read_cpu_limit(v); }},
    {"resources.cpu_weight", integer, "The tenant's share of a busy CPU",
     [](const Value& v, Config& c) { c.resources.cpu_weight = read_weight(v); }, shapes::weight},
    {"resources.io_weight", integer, "The tenant's share of a busy disk",
     [](const Value& v, Config& c) { c.resources.io_weight = read_weight(v); }, shapes::weight},
    {"resources.io_max", table, "The most bytes and operations a second on the disk of the data directory",
     [](const Value& v, Config& c) { c.resources.io_max = read_io_limits(v); }, shapes::io_max},
    {"resources.disk", quantity, "The quota on the data directory, /tmp and the overlay",
     [](const Value& v, Config& c) { c.disk_limit = read_disk_limit(v); }},
    {"resources.cpuset", quantity, "The CPUs that the tenant may use",
     [](const Value& v, Config& c) { c.resources.cpuset = v.parsed_by(cgroups::parse_cpuset); }},
    {"resources.pids", integer, "The limit on processes and threads",
     [](const Value& v, Config& c) { c.resources.pids = v.as_number<std::uint64_t>(2, 4194304); },
     R"({"minimum": 2, "maximum": 4194304})"},

    {"health.check", any, "A URL, a command or a table that tells whether the tenant works; false for none",
     [](const Value& v, Config& c) { c.health.checks = read_checks(v); }, shapes::check},
    {"health.period", string, "The pause between two checks of a ready tenant",
     [](const Value& v, Config& c) { c.health.period = read_positive_duration(v); }},
    {"health.timeout", string, "The time that one check may take",
     [](const Value& v, Config& c) { c.health.timeout = read_positive_duration(v); }},
    {"health.failures", integer, "How many failed checks in a row make a ready tenant unhealthy",
     [](const Value& v, Config& c) { c.health.failures = v.as_number<std::uint32_t>(1, 1000000); },
     R"({"minimum": 1, "maximum": 1000000})"},
    {"health.start_timeout", string, "The time from admission at the gate until the tenant must be ready",
     [](const Value& v, Config& c) { c.health.start_timeout = read_positive_duration(v); }},
    {"health.listen", string, "The address and port of /livez, /readyz and /metrics",
     [](const Value& v, Config& c) { c.health.listen = v.parsed_by(parse_socket_address); }},

    {"lifecycle.restart", string, "When to start the workload again: never, on-failure or always",
     [](const Value& v, Config& c) {
       c.lifecycle.restart = static_cast<Restart>(v.as_choice({"never", "on-failure", "always"}));
     }, R"({"enum": ["never", "on-failure", "always"]})"},
    {"lifecycle.backoff_max", string, "The longest pause before a restart",
     [](const Value& v, Config& c) { c.lifecycle.backoff_max = read_positive_duration(v); }},
    {"lifecycle.stop_timeout", string, "The time from the first signal until the tenant is killed",
     [](const Value& v, Config& c) { c.lifecycle.stop_timeout = read_duration(v); }},

    {"gate.dir", string, "Launchers that share this directory queue together",
     [](const Value& v, Config& c) { c.gate.dir = v.as_absolute_path(); }, shapes::path},
    {"gate.slots", integer, "How many tenants may be starting at once",
     [](const Value& v, Config& c) { c.gate.slots = v.as_number<std::uint32_t>(1, 100000); },
     R"({"minimum": 1, "maximum": 100000})"},
    {"gate.spacing", string, "The least time between two admissions",
     [](const Value& v, Config& c) { c.gate.spacing = read_duration(v); }},
    {"gate.hold", string, "The time after which a slow starter gives its slot up",
     [](const Value& v, Config& c) { c.gate.hold = read_positive_duration(v); }},
    {"gate.memory", any, "Whether a start waits for memory and backs out of a thrash, or the size to wait for",
     [](const Value& v, Config& c) { read_gate_memory(v, c.gate); },
     R"({"type": ["boolean", "string", "integer"]})"},

    {"security.user_namespace", boolean, "Whether the tenant's root is an unprivileged user of the host",
     [](const Value& v, Config& c) { c.security.user_namespace = v.as_boolean(); }},
    {"security.seccomp", boolean, "Whether system calls that change the whole machine are denied",
     [](const Value& v, Config& c) { c.security.seccomp = v.as_boolean(); }},
    {"security.drop_capabilities", list, "Capabilities that no process of the tenant has",
     [](const Value& v, Config& c) { c.security.drop_capabilities = read_capabilities(v); }},

    {"kubernetes.agent", boolean, "false: a control plane that registers no node (k3s only)",
     [](const Value& v, Config& c) { c.kubernetes.agent = v.as_boolean(); }},
    {"kubernetes.leader_election", string, "auto, relaxed, off or default",
     [](const Value& v, Config& c) { c.kubernetes.leader_election = read_leader_election(v); },
     R"({"enum": ["auto", "relaxed", "off", "default"]})"},
    {"kubernetes.tls_san", list, "More names for the API server's certificate",
     [](const Value& v, Config& c) { c.kubernetes.tls_san = v.as_list(read_tls_name); }},
    {"kubernetes.advertise_address", string, "Where agents outside reach the published API port",
     [](const Value& v, Config& c) { c.kubernetes.advertise_address = read_advertise_address(v); }},
    {"kubernetes.cluster_cidr", string, "The subnet for pods",
     [](const Value& v, Config& c) { c.kubernetes.cluster_cidr = read_inner_range(v); }},
    {"kubernetes.service_cidr", string, "The subnet for services",
     [](const Value& v, Config& c) { c.kubernetes.service_cidr = read_inner_range(v); }},
    {"kubernetes.allow_version", string, "A minor version that may run though it is a downgrade, or skips one",
     [](const Value& v, Config& c) { c.kubernetes.allow_version = read_minor_version(v); }},
    {"kubernetes.share_programs", boolean, "Whether the programs that k3s extracts are shared with other tenants",
     [](const Value& v, Config& c) { c.kubernetes.share_programs = v.as_boolean(); }},
    {"kubernetes.config", table, "Settings passed through to k3s's or RKE2's config.yaml",
     [](const Value& v, Config& c) { c.kubernetes.config = read_passed_settings(v); }},
});
// clang-format on

}  // namespace

std::span<const Key> all_keys() {
  return keys;
}

}  // namespace ranchshim::tenants
