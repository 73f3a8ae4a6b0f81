// Reading `profile` and the values of [kubernetes].
#pragma once

#include <string>

#include "tenants/config/value.h"
#include "tenants/distro/generate.h"

namespace ranchshim::tenants {

// Null for "auto".
const Profile* read_profile(const Value& value);
LeaderElection read_leader_election(const Value& value);
std::string read_tls_name(const Value& value);
std::string read_advertise_address(const Value& value);
std::string read_inner_range(const Value& value);
SettingMap read_passed_settings(const Value& value);

}  // namespace ranchshim::tenants
