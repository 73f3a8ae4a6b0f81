// What a name may look like.
#pragma once

#include <string_view>

namespace ranchshim::tenants {

// A DNS label, in lower case.
bool is_label(std::string_view text);

// A DNS name, or an address of either family.
bool is_host(std::string_view text);

// A tenant's name is a DNS label, since it ends up in hostnames, paths and cgroups.
void require_valid_name(std::string_view name);

}  // namespace ranchshim::tenants
