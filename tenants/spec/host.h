// What a plan needs to know about the place where the launcher runs, read once.
#pragma once

#include <optional>
#include <string>

#include "netns/resolv_conf.h"
#include "sys/mountinfo.h"
#include "tenants/config/config.h"

namespace ranchshim::tenants {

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
  // Those of the launchers that `up` would start here.
  [[nodiscard]] Host for_many() const;
};

// The launcher's, as it is now.
netns::ResolvConf read_resolv_conf();

// Where live state is kept: $RANCHSHIM_RUNTIME_DIR, or the default.
sys::Path runtime_dir();

}  // namespace ranchshim::tenants
