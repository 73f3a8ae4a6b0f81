// Capabilities, by name and as this process holds them.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace ranchshim::sys {

enum class Capability : int {};
using Capabilities = std::set<Capability>;

// "CAP_SYS_TIME" or "SYS_TIME" in any case, or "ALL".
Capabilities parse_capabilities(std::string_view name);
std::string to_string(Capability capability);
bool has_capability(Capability capability);

// No program that this process or a descendant executes has them, even a setuid one. The process itself
// loses them too, but for `kept_until_exec`.
void drop_capabilities(const Capabilities& dropped, Capability kept_until_exec);

}  // namespace ranchshim::sys
