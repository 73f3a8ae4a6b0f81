// The launcher's resolv.conf, and the tenant's that is made from it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "netns/address.h"

namespace ranchshim::netns {

struct ResolvConf {
  std::vector<IpAddress> servers;
  std::vector<std::string> search;
  std::vector<std::string> options;
};

// Like a C library, it passes over what it does not understand.
ResolvConf parse_resolv_conf(std::string_view text);

// Names the DNS relay as the one server. An outer cluster's search domains and ndots are left out: the
// tenant's pods would inherit them, and look for their own services out there.
std::string tenant_resolv_conf(const ResolvConf& outer);

}  // namespace ranchshim::netns
