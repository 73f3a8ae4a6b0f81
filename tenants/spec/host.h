// The node or container where the launcher runs.
#pragma once

#include <optional>
#include <string>

#include "netns/resolv_conf.h"
#include "sys/mountinfo.h"
#include "tenants/config/config.h"

namespace ranchshim::tenants {

inline constexpr std::string_view resolv_conf_path = "/etc/resolv.conf";
netns::ResolvConf read_resolv_conf();

struct Host {
  bool is_pid_one = false;
  bool in_container = false;
  bool on_host_network = false;
  bool one_of_many = false;  // started by `up`
  std::string hostname;
  std::optional<netns::Address> address;  // of the uplink
  std::optional<sys::Path> workdir;       // nothing where it has been removed
  sys::Path runtime_dir;
  Environment environment;
  netns::ResolvConf resolv_conf;
  sys::MountTable mounts;

  static Host observe();
  // With the address and the resolvers that the node has now, and no working directory if that has gone.
  [[nodiscard]] Host refreshed() const;
  // As the launchers that `up` would start here see it.
  [[nodiscard]] Host for_many() const;
};

}  // namespace ranchshim::tenants
