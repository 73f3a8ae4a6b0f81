// Reads the metrics that launchers give, to show them for many tenants at once.
#pragma once

#include <map>
#include <span>
#include <string>

namespace ranchshim::shim {

// Those with no label but the tenant's, by their names without "ranchshim_".
using Samples = std::map<std::string, double, std::less<>>;
Samples parse_samples(std::string_view page);

// One page, in which each family is described once and has all its samples together.
std::string merge_pages(std::span<const std::string> pages);

}  // namespace ranchshim::shim
