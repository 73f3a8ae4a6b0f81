// What a tenant file says, typed and checked key by key. Defaults that depend on the machine are
// left open here; tenants/spec settles them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cgroups/limits.h"
#include "netns/address.h"
#include "sys/capabilities.h"
#include "sys/path.h"
#include "tenants/config/kubernetes.h"
#include "tenants/config/origins.h"
#include "tenants/config/supervision.h"
#include "tenants/finding.h"

namespace ranchshim::tenants {

using Environment = std::map<std::string, std::string>;

struct Volume {
  sys::Path source;
  sys::Path target;
  bool read_only = false;

  bool operator==(const Volume&) const = default;
};

enum class Root { shared, overlay };

struct StorageConfig {
  std::optional<sys::Path> data_dir;
  std::optional<Root> root;
  std::vector<sys::Path> private_dirs;
  std::vector<Volume> mounts;
};

struct PublishEntry {
  std::string name;
  bool enabled = true;
  netns::Port port = 0;
  netns::Protocol protocol = netns::Protocol::tcp;
  std::optional<netns::Port> host_port;
  std::optional<netns::Address> host_ip;
};

enum class RangeChoice { unset, none, automatic, fixed };

struct NetworkConfig {
  std::optional<netns::Subnet> pool;
  std::optional<netns::Address> address;
  RangeChoice range_choice = RangeChoice::unset;
  std::optional<netns::PortRange> range;  // where the choice is `fixed`
  std::optional<std::vector<netns::IpAddress>> dns;
  std::optional<std::uint32_t> mtu;
  std::vector<netns::Port> allow_node_ports;
  std::vector<netns::Subnet> deny;
  std::optional<std::uint32_t> max_connections;
  std::vector<PublishEntry> publish;
};

struct SecurityConfig {
  bool user_namespace = false;
  bool seccomp = true;
  sys::Capabilities drop_capabilities;
};

// Of each key that is set, by its path.
using Fingerprints = std::map<std::string, std::string>;

struct Config {
  std::optional<sys::Path> file;
  std::string text;  // as it was read
  Origins origins;
  Fingerprints fingerprints;
  std::vector<Finding> warnings;

  std::optional<std::string> name;
  std::optional<std::string> profile;  // nothing: it goes by the command
  std::vector<std::string> command;
  std::optional<sys::Path> workdir;
  std::optional<std::string> hostname;
  Environment env;
  StorageConfig storage;
  NetworkConfig network;
  cgroups::Limits resources;
  std::optional<sys::Bytes> disk_limit;  // resources.disk, which is no cgroup's
  HealthConfig health;
  LifecycleConfig lifecycle;
  GateConfig gate;
  SecurityConfig security;
  KubernetesConfig kubernetes;
};

}  // namespace ranchshim::tenants
