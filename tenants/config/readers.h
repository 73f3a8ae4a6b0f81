// The values of the tenant file's keys, read and checked. Each throws an Error with the value's place.
#pragma once

#include "tenants/config/config.h"
#include "tenants/config/value.h"

namespace ranchshim::tenants {

std::string read_name(const Value& value);
std::string read_hostname(const Value& value);
Environment read_environment(const Value& value);
Volume read_volume(const Value& value);
netns::Port read_port(const Value& value);
netns::Subnet read_pool(const Value& value);
netns::Address read_address(const Value& value);
netns::Subnet read_subnet(const Value& value);
void read_publish(const Value& value, Config& config);
void read_port_range(const Value& value, Config& config);
sys::Bytes read_memory_limit(const Value& value);
sys::Millicores read_cpu_limit(const Value& value);
std::uint32_t read_weight(const Value& value);
sys::Duration read_duration(const Value& value);
sys::Capabilities read_capabilities(const Value& value);
sys::Duration read_positive_duration(const Value& value);
cgroups::IoLimits read_io_limits(const Value& value);
sys::Bytes read_disk_limit(const Value& value);

}  // namespace ranchshim::tenants
