// Reads etcd's members from its own database. k3s's `config` beside it says only where etcd was last asked to
// run, and a failed move overwrites that.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sys/directory.h"

namespace ranchshim::tenants {

struct EtcdMember {
  std::string id;       // in hex, as etcdctl takes it
  std::string address;  // the host of its peer URL
};

// `etcd` holds member/. Empty where the database is missing or damaged. It takes no lock.
std::vector<EtcdMember> read_etcd_members(const sys::Dir& etcd);

// The host in "https://HOST:PORT", or in the first of a list. Empty for anything else.
std::string host_of_url(std::string_view urls);

}  // namespace ranchshim::tenants
