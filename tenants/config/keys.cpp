#include "tenants/config/keys.h"

#include <array>
#include <climits>

#include "netns/network.h"
#include "sys/text.h"
#include "tenants/config/kubernetes.h"
#include "tenants/config/shapes.h"

namespace ranchshim::tenants {
namespace {

constexpr std::size_t max_label_size = 63;
constexpr std::size_t max_published_ports = 256;
// Below these the tenant's init cannot start its command, or the kernel refuses the quota.
constexpr sys::Bytes least_memory = sys::mebibytes(6);
constexpr sys::Millicores least_cpu{10};

bool is_label(std::string_view text) {
  return !text.empty() && text.size() <= max_label_size && text.front() != '-' && text.back() != '-' &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos;
}

std::string read_name(const Value& value) {
  value.parsed_by(require_valid_name);
  return value.as_word();
}

std::string read_hostname(const Value& value) {
  const std::string lower = sys::lower_case(value.as_word());
  const auto labels = sys::split(lower, ".");
  if (labels.empty() || lower.size() > HOST_NAME_MAX ||
      !std::all_of(labels.begin(), labels.end(), is_label) ||
      fmt::to_string(fmt::join(labels, ".")) != lower) {
    throw value.error(fmt::format("\"{}\" is not a hostname", value.text),
                      fmt::format("use up to {} letters, digits, hyphens and dots", HOST_NAME_MAX));
  }
  return value.text;
}

Environment read_environment(const Value& value) {
  Environment environment;
  for (const Value& variable : value.as_table()) {
    if (variable.name.empty() ||
        variable.name.find_first_of(std::string_view("=\0", 2)) != std::string::npos) {
      throw variable.error("is not the name of a variable", "a name is not empty and holds no \"=\"");
    }
    environment[variable.name] = variable.as_word();
  }
  return environment;
}

Volume read_volume(const Value& value) {
  constexpr std::string_view example = R"({ source = "/srv/tls", target = "/etc/rancher/ssl" })";
  if (value.kind != Value::Kind::table) {
    throw value.wrong_type("a table", example);
  }
  value.allow_only({"source", "target", "read_only"});
  const Value* const read_only = value.find("read_only");
  return {.source = value.at("source", example).as_absolute_path(),
          .target = value.at("target", example).as_absolute_path(),
          .read_only = read_only != nullptr && read_only->as_boolean()};
}

netns::Port read_port(const Value& value) {
  return value.as_number<netns::Port>(1, 65535);
}

// A parser whose results must also pass `validate`.
template <typename Parsed>
auto validated(Parsed (*parse)(std::string_view), void (*validate)(Parsed)) {
  return [=](std::string_view text) {
    const Parsed parsed = parse(text);
    validate(parsed);
    return parsed;
  };
}

netns::Subnet read_subnet(const Value& value) {
  return value.parsed_by(netns::parse_subnet);
}

PublishEntry read_publish_entry(const Value& value) {
  PublishEntry entry;
  entry.name = value.name;
  std::string label = sys::lower_case(value.name);
  std::replace(label.begin(), label.end(), '_', '-');
  if (!is_label(label)) {
    throw value.error("is not a name for a port", "use letters, digits, hyphens and underscores");
  }
  if (value.text == "false") {
    entry.enabled = false;
  } else if (value.kind != Value::Kind::table) {
    entry.port = read_port(value);
  } else {
    value.allow_only({"port", "host_port", "host_ip", "protocol"});
    entry.port = read_port(value.at("port", "{ port = 6443, host_port = 16443 }"));
    if (const Value* host_port = value.find("host_port")) {
      entry.host_port = read_port(*host_port);
    }
    if (const Value* host_ip = value.find("host_ip"); host_ip != nullptr && host_ip->text != "0.0.0.0") {
      entry.host_ip = host_ip->parsed_by(netns::parse_address);
    }
    if (const Value* protocol = value.find("protocol")) {
      entry.protocol = protocol->parsed_by(netns::parse_protocol);
    }
  }
  return entry;
}

void read_publish(const Value& value, Config& config) {
  if (value.as_table().size() > max_published_ports) {
    throw value.error(fmt::format("has more than {} ports", max_published_ports),
                      "forward many ports with network.port_range");
  }
  for (const Value& entry : value.items) {
    config.network.publish.push_back(read_publish_entry(entry));
  }
}

void read_port_range(const Value& value, Config& config) {
  const std::string word = sys::lower_case(sys::trim(value.text));
  if (word == "auto") {
    config.network.range_choice = RangeChoice::automatic;
  } else if (word == "none") {
    config.network.range_choice = RangeChoice::none;
  } else {
    config.network.range_choice = RangeChoice::fixed;
    config.network.range = value.parsed_by(validated(netns::parse_port_range, netns::validate_range));
  }
}

sys::Bytes read_memory_limit(const Value& value) {
  const sys::Bytes limit = value.parsed_by(sys::parse_bytes);
  if (limit >= least_memory) {
    return limit;
  }
  // Most likely the unit was left out: a small number meant Gi, a larger one Mi.
  const std::uint64_t number = sys::parse_number<std::uint64_t>(sys::trim(value.text)).value_or(0);
  throw value.error(fmt::format("a limit of {} bytes is too small to run anything", limit.count),
                    number == 0
                        ? fmt::format("use at least {}, or leave the key out", to_string(least_memory))
                        : fmt::format("did you mean {}{}?", number, number < 128 ? "Gi" : "Mi"));
}

sys::Millicores read_cpu_limit(const Value& value) {
  const sys::Millicores limit = value.parsed_by(sys::parse_millicores);
  if (limit < least_cpu) {
    throw value.error(fmt::format("{}m is less than the kernel can grant", limit.count),
                      fmt::format("use at least {}, or leave the key out", to_string(least_cpu)));
  }
  return limit;
}

std::uint32_t read_weight(const Value& value) {
  return value.as_number<std::uint32_t>(cgroups::min_weight, cgroups::max_weight);
}

sys::Duration read_duration(const Value& value) {
  return value.parsed_by(sys::parse_duration);
}

sys::Capabilities read_capabilities(const Value& value) {
  sys::Capabilities capabilities;
  for (const Value& name : value.as_array()) {
    capabilities.merge(name.parsed_by(sys::parse_capabilities));
  }
  return capabilities;
}

sys::Duration read_positive_duration(const Value& value) {
  const sys::Duration duration = read_duration(value);
  if (duration == sys::Duration{}) {
    throw value.error("must be more than 0", "give it a length, or leave the key out");
  }
  return duration;
}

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
     [](const Value& v, Config& c) { c.network.pool = v.parsed_by(validated(netns::parse_subnet, netns::validate_pool)); }},
    {"network.address", string, "The tenant's address",
     [](const Value& v, Config& c) {
       c.network.address = v.parsed_by(validated(netns::parse_address, netns::validate_address));
     }},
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

    {"security.user_namespace", boolean, "Whether the tenant's root is an unprivileged user of the host",
     [](const Value& v, Config& c) { c.security.user_namespace = v.as_boolean(); }},
    {"security.seccomp", boolean, "Whether system calls that change the whole machine are denied",
     [](const Value& v, Config& c) { c.security.seccomp = v.as_boolean(); }},
    {"security.drop_capabilities", list, "Capabilities that no process of the tenant has",
     [](const Value& v, Config& c) { c.security.drop_capabilities = read_capabilities(v); }},

    {"kubernetes.agent", boolean, "false: a control plane that registers no node (k3s only)",
     [](const Value& v, Config& c) { c.kubernetes.agent = v.as_boolean(); }},
    {"kubernetes.leader_election", string, "relaxed, off or default",
     [](const Value& v, Config& c) { c.kubernetes.leader_election = read_leader_election(v); },
     R"({"enum": ["relaxed", "off", "default"]})"},
    {"kubernetes.tls_san", list, "More names for the API server's certificate",
     [](const Value& v, Config& c) { c.kubernetes.tls_san = v.as_list(read_tls_name); }},
    {"kubernetes.advertise_address", string, "Where agents outside reach the published API port",
     [](const Value& v, Config& c) { c.kubernetes.advertise_address = read_advertise_address(v); }},
    {"kubernetes.cluster_cidr", string, "The subnet for pods",
     [](const Value& v, Config& c) { c.kubernetes.cluster_cidr = read_inner_range(v); }},
    {"kubernetes.service_cidr", string, "The subnet for services",
     [](const Value& v, Config& c) { c.kubernetes.service_cidr = read_inner_range(v); }},
    {"kubernetes.config", table, "Settings passed through to k3s's or RKE2's config.yaml",
     [](const Value& v, Config& c) { c.kubernetes.config = read_passed_settings(v); }},
});
// clang-format on

}  // namespace

std::span<const Key> all_keys() {
  return keys;
}

void require_valid_name(std::string_view name) {
  if (!is_label(name)) {
    throw sys::Error(fmt::format("\"{}\" is not a tenant name", name),
                     "use up to 63 lower-case letters, digits and hyphens, with no hyphen at either end");
  }
}

}  // namespace ranchshim::tenants
